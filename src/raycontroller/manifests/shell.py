"""The shell text that containers run."""

from raycontroller.api import labels
from raycontroller.api.raycluster import GroupSpec, WorkerGroupSpec
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.cluster import Cluster

# A container's first process ignores every signal that it has no handler for.
_EXIT_ON_SIGTERM = "trap 'exit 143' TERM"

_RAISE_FILE_LIMIT = "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536} || true"

# A worker cannot finish draining without the GCS, and Ray then waits out its whole timeout. So the shell
# stays, passes SIGTERM on, and waits for Ray only while there is a connection to the GCS's port. Without one
# it exits at once, or after `patience` seconds if a task or an actor runs (Ray titles processes after them).
# - It looks for an open connection and makes none, so a DNS outage does not pass for a lost head.
# - The port is read from the running command, since a group's own `address` is shell text.
# - Job control is on for the launch. Ray would otherwise inherit an ignored SIGINT, and cancel no task.
_DRAIN_WHILE_CONNECTED = """\
set -m; {start} & ray=$!; set +m
connected() {{ grep -qs ":$port 01 " /proc/net/tcp*; [ $? != 1 ]; }}
titles() {{ cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' '\\n' | grep -a ^ray::; }}
busy() {{ titles | grep -qvE '^ray::(IDLE|DashboardAgent|RuntimeEnvAgent)'; }}
drain() {{
  set +eu +o pipefail
  [[ $(tr '\\0' ' ' </proc/$ray/cmdline) =~ ' --address='[^\\ ]*:([0-9]+) ]]
  printf -v port %04X "${{BASH_REMATCH[1]:-{port}}}"
  kill $ray; seen=$SECONDS
  while kill -0 $ray 2>/dev/null; do
    if connected; then seen=$SECONDS; elif (( SECONDS - seen >= {patience} )) || ! busy; then break; fi
    sleep 0.2
  done
}}
trap 'drain; exit 143' TERM
wait $ray"""

# Time for a replaced head to come back. It is below Ray's default drain of 30 s, because the head of a
# suspended cluster never comes back.
_HEAD_RETURN_SECONDS = 20


def run_script(cluster: Cluster, script: str) -> Manifest:
    """A container's `command` and `args`."""
    return {
        "command": ["/bin/bash", "-cl" if cluster.settings.enable_login_shell else "-c", "--"],
        "args": [script],
    }


def interruptible(command: str) -> str:
    """Ends at once on SIGTERM. Bash runs a trap during `wait`, but not during a foreground command."""
    return f"{_EXIT_ON_SIGTERM}; {command} & wait $!"


def init_container(cluster: Cluster, group: GroupSpec, name: str, script: str) -> Manifest:
    """Runs `script`, which is one command such as a loop, in the image of the group's Ray container."""
    ray = group.ray_container
    return {
        "name": name,
        **{key: ray[key] for key in ("image", "imagePullPolicy", "securityContext") if key in ray},
        **run_script(cluster, interruptible(script)),
    }


def ray_command(cluster: Cluster, group: GroupSpec, start: str) -> Manifest:
    """The Ray container's `command` and `args`, or nothing if the user starts Ray."""
    container = group.ray_container
    setup = " ".join([*container.get("command", ()), *container.get("args", ())])
    overwrite = group.template.get("metadata", {}).get("annotations", {}).get(labels.OVERWRITE_COMMAND, "")
    if "ray start" in setup or overwrite.lower() == "true" or cluster.is_annotated(labels.OVERWRITE_COMMAND):
        return {}
    script = f"{_RAISE_FILE_LIMIT}; {_launch(cluster, group, start)}"
    if setup.strip():
        # The set-up stands alone, in this shell: joined by && or ||, it would lose its own `set -e`, and
        # could not end in a comment, a semicolon or an ampersand. The empty line ends a continuation.
        script = f"{_EXIT_ON_SIGTERM}\n{setup}\n\n(exit $?) || exit\n{script}"
    return run_script(cluster, script)


def _launch(cluster: Cluster, group: GroupSpec, start: str) -> str:
    if not isinstance(group, WorkerGroupSpec):
        return f"exec {start}"
    # With fault tolerance a worker's tasks outlive the head. A GCS that is not ours may have it too.
    may_return = cluster.fault_tolerant or "address" in group.ray_start_params
    patience = _HEAD_RETURN_SECONDS if may_return else 0
    return _DRAIN_WHILE_CONNECTED.format(start=start, port=cluster.gcs_port, patience=patience)
