"""The shell text that containers run."""

from raycontroller.api import labels
from raycontroller.api.raycluster import GroupSpec, WorkerGroupSpec
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.cluster import Cluster

# A container's first process ignores every signal that it has no handler for.
_EXIT_ON_SIGTERM = "trap 'exit 143' TERM"

_RAISE_FILE_LIMIT = "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536} || true"

# Ray's drain waits out its whole timeout when the head is gone. So the shell stays, passes SIGTERM on, and
# leaves once no connection to the GCS port is established, which no DNS outage can fake. Job control is on
# for the launch because Ray would otherwise inherit an ignored SIGINT, and cancel no task.
_DRAIN_WHILE_CONNECTED = """\
set -m; {start} & ray=$!; set +m
connected() {{ grep -qs ':{port:04X} 01 ' /proc/net/tcp*; [ $? != 1 ]; }}
trap 'kill $ray; while kill -0 $ray 2>/dev/null && connected; do sleep 0.2; done; exit 143' TERM
wait $ray"""


def run_script(cluster: Cluster, script: str) -> Manifest:
    """A container's `command` and `args`."""
    return {
        "command": ["/bin/bash", "-cl" if cluster.settings.enable_login_shell else "-c", "--"],
        "args": [script],
    }


def interruptible(command: str) -> str:
    """Ends at once on SIGTERM. Bash runs a trap during `wait`, but not during a foreground command."""
    return f"{_EXIT_ON_SIGTERM}; {command} & wait $!"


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
    joins_head = isinstance(group, WorkerGroupSpec) and "address" not in group.ray_start_params
    # With fault tolerance a worker's tasks outlive the head, and are still worth waiting for.
    if joins_head and not cluster.fault_tolerant:
        return _DRAIN_WHILE_CONNECTED.format(start=start, port=cluster.gcs_port)
    return f"exec {start}"
