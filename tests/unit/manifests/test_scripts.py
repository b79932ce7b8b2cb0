"""Runs the generated shell text in a real bash, with a stand-in for `ray`."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from raycontroller.manifests.storage import redis_cleanup_job
from tests.specs import head_group, worker_group
from tests.unit.manifests.built import FQDN, REDIS, cluster, head, ray, worker

# Stays in its drain until it is told to leave, as Ray does while a task runs.
DRAINING_RAY = f"""exec {sys.executable} -uc '
import signal, sys, time
signal.signal(signal.SIGTERM, lambda *_: print("draining"))
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(7))
print("interruptible" if signal.getsignal(signal.SIGINT) != signal.SIG_IGN else "deaf")
time.sleep(30)' "$@\""""

BOTH_ROLES = pytest.mark.parametrize(
    "role", [lambda **group: head(head=head_group(**group)), lambda **group: worker(worker_group(**group))]
)


class Shell:
    def __init__(self, folder, cleanup):
        self.folder, self.cleanup = folder, cleanup

    def start(self, container, ray='echo "ray $1 ${A:-} $PWD"', **environment):
        program = self.folder / "ray"
        program.write_text(f"#!/bin/bash\necho $$ > {self.folder}/pid\n{ray}\n")
        program.chmod(0o755)
        path = os.pathsep.join([str(self.folder), str(Path(sys.executable).parent), os.defpath])
        process = subprocess.Popen(
            [*container["command"], *container["args"]],
            env={"PATH": path, **environment},
            cwd=self.folder,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.cleanup.enter_context(process)
        self.cleanup.callback(self._end, process.pid)
        return process

    def run(self, container, **options):
        process = self.start(container, **options)
        return process.communicate(timeout=30)[0], process.returncode

    def ray_pid(self):
        pid = int((self.folder / "pid").read_text())
        self.cleanup.callback(self._end, pid)
        return pid

    @staticmethod
    def _end(group):
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)


@pytest.fixture
def shell(tmp_path):
    with ExitStack() as cleanup:
        yield Shell(tmp_path, cleanup)


@pytest.fixture
def gcs():
    """A port that is ours, and does not listen yet."""
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        yield server


def worker_of(gcs):
    return worker(head=head_group(rayStartParams={"port": str(gcs.getsockname()[1])}))


@BOTH_ROLES
@pytest.mark.parametrize("ending", ["", "\n", ";", " # note", "; true &", " \\", "; set -eu"])
def test_a_set_up_command_takes_effect_however_it_ends(shell, role, ending):
    pod = role(container={"command": ["export A=set;"], "args": ["cd", f"/{ending}"]})
    assert shell.run(ray(pod), RAY_START_ULIMIT_OPEN_FILES="refused") == ("ray start set /\n", 0)


@BOTH_ROLES
@pytest.mark.parametrize(
    "setup", ["(exit 3)", "(exit 3)\n", "(exit 3);", "(exit 3) # x", "set -e; (exit 3); :"]
)
def test_a_failed_set_up_command_does_not_start_ray(shell, role, setup):
    assert shell.run(ray(role(container={"args": [setup]}))) == ("", 3)


@BOTH_ROLES
def test_the_container_exits_with_rays_code(shell, role):
    assert shell.run(ray(role()), ray="exit 9") == ("", 9)


OVERWRITE = {"annotations": {"ray.io/overwrite-container-cmd": "True"}}


@pytest.mark.parametrize(
    ("args", "on_template", "on_cluster"),
    [(["ray start --block"], None, {}), (["./run"], OVERWRITE, {}), (["./run"], None, OVERWRITE)],
)
def test_a_command_that_starts_ray_itself_is_kept(args, on_template, on_cluster):
    container = ray(worker(worker_group(container={"args": args}, metadata=on_template), **on_cluster))
    assert (container.get("command"), container["args"]) == (None, args)


def test_the_heads_ray_replaces_the_shell(shell):
    process = shell.start(ray(head()), ray="echo $$")
    assert int(process.stdout.readline()) == process.pid


@pytest.fixture
def connection(gcs):
    """The head's end of a worker's connection."""
    gcs.listen()
    with socket.create_connection(gcs.getsockname()), gcs.accept()[0] as head_side:
        yield head_side


def draining(shell, gcs, kind, titles=("ray::task",), patience=600):
    """A worker that got SIGTERM, among processes that have these titles."""
    port = str(gcs.getsockname()[1])
    setup = {"args": ["set -euo pipefail"]}
    if kind == "own address":
        pod = worker(worker_group(rayStartParams={"address": "$GCS"}, container=setup))
    else:
        options = {"gcsFaultToleranceOptions": REDIS} if kind == "fault tolerant" else {}
        pod = worker(worker_group(container=setup), head=head_group(rayStartParams={"port": port}), **options)
    for number, title in enumerate(titles):
        (shell.folder / str(number)).mkdir()
        (shell.folder / str(number) / "cmdline").write_text(f"{title}\0\0")
    script = ray(pod)["args"][0].replace("/proc/[0-9]", "[0-9]").replace(">= 20 ", f">= {patience} ")
    process = shell.start(ray(pod) | {"args": [script]}, ray=DRAINING_RAY, GCS=f"elsewhere:{port}")
    assert process.stdout.readline() == "interruptible\n"
    process.ray_pid = shell.ray_pid()
    process.terminate()
    assert process.stdout.readline() == "draining\n"
    return process


def assert_stays(process):
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)


@pytest.mark.parametrize("kind", ["plain", "fault tolerant", "own address"])
def test_a_connected_worker_drains_until_ray_is_done(shell, gcs, connection, kind):
    process = draining(shell, gcs, kind, titles=["ray::IDLE"], patience=0)
    assert_stays(process)
    os.kill(process.ray_pid, signal.SIGUSR1)
    assert process.wait(20) == 143


def test_a_busy_worker_leaves_with_a_head_that_cannot_return(shell, gcs, connection):
    process = draining(shell, gcs, "plain")
    connection.close()
    assert process.wait(20) == 143


@pytest.mark.parametrize("kind", ["fault tolerant", "own address"])
def test_only_running_work_waits_for_a_head_that_may_return(shell, gcs, kind):
    idle = ["ray::IDLE", "ray::IDLE_SpillWorker", "ray::DashboardAgent", "ray::RuntimeEnvAgent", "raylet"]
    process = draining(shell, gcs, kind, titles=["ray::Actor.method", *idle])
    assert_stays(process)
    (shell.folder / "0" / "cmdline").unlink()
    assert process.wait(20) == 143


def test_a_busy_worker_gives_up_on_a_head_that_stays_away(shell, gcs):
    assert draining(shell, gcs, "fault tolerant", patience=1).wait(20) == 143


def test_the_autoscaler_ends_on_sigterm_though_it_has_no_handler(shell):
    sidecar = head(enableInTreeAutoscaling=True)["spec"]["containers"][1]
    sidecar["args"] = [sidecar["args"][0].replace("$(", "").replace(")", "")]  # The kubelet's work.
    process = shell.start(sidecar, ray=DRAINING_RAY)
    process.stdout.readline()
    process.terminate()
    assert process.wait(20) == 143


@pytest.fixture
def waiting(shell, gcs):
    """The init container, aimed at `gcs`, once it has reported for the first time."""
    [container] = worker_of(gcs)["spec"]["initContainers"]
    container["args"] = [container["args"][0].replace(f"{FQDN}./", "127.0.0.1/")]
    process = shell.start(container, report="0")
    message = process.stdout.readline()
    assert f"{FQDN}:{gcs.getsockname()[1]}" in message
    assert message.endswith(": Connection refused\n")
    return process


def test_a_worker_goes_on_when_the_gcs_listens(waiting, gcs):
    gcs.listen()
    assert waiting.wait(20) == 0


def test_a_waiting_worker_ends_on_sigterm_without_starting_ray(waiting):
    waiting.terminate()
    assert waiting.wait(20) == 143


def test_a_redis_password_stays_one_word(shell):
    pod = head(gcsFaultToleranceOptions={**REDIS, "redisPassword": {"value": "x"}})
    output, _ = shell.run(ray(pod), ray='printf "%s\\n" "$@"', REDIS_PASSWORD="a * b")
    assert "--redis-password=a * b" in output.splitlines()


def clean_up(shell, result, **environment):
    module = shell.folder / "site" / "ray" / "_private" / "gcs_utils.py"
    module.parent.mkdir(parents=True)
    (module.parents[1] / "__init__.py").touch()
    module.write_text(f"import json\ndef cleanup_redis_storage(**kw): print(json.dumps(kw)); return {result}")
    job = redis_cleanup_job(cluster(gcsFaultToleranceOptions=REDIS))
    environment |= {"PYTHONPATH": str(shell.folder / "site"), "RAY_external_storage_namespace": "ns"}
    output, code = shell.run(ray(job["spec"]["template"]), **environment)
    return json.loads(output.splitlines()[0]), code


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({"RAY_REDIS_ADDRESS": "redis:6379,shard:1"}, {}),
        (
            {"RAY_REDIS_ADDRESS": "rediss://:p%40@[::1]:1"},
            {"host": "::1", "port": 1, "use_ssl": True, "password": "p@"},
        ),
        (
            {"RAY_REDIS_ADDRESS": "redis://:url@redis", "REDIS_USERNAME": "me", "REDIS_PASSWORD": "env"},
            {"username": "me", "password": "env"},
        ),
    ],
)
def test_the_cleanup_erases_the_heads_namespace(shell, environment, expected):
    base = {"host": "redis", "port": 6379, "use_ssl": False, "password": "", "storage_namespace": "ns"}
    assert clean_up(shell, True, **environment) == (base | expected, 0)


def test_a_cleanup_that_erased_nothing_fails(shell):
    assert clean_up(shell, False, RAY_REDIS_ADDRESS="redis:6379")[1] == 1
