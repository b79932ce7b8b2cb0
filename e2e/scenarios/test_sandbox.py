import json
import signal
import sys
import uuid
from pathlib import Path

import pytest

from e2e.namespace import wait_until
from e2e.sandbox.images import CHECKOUT, PAUSE_IMAGE
from e2e.sandbox.processes import Server
from e2e.sandbox.sandbox import Sandbox


def command_line(pid):
    """Empty once the process has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace")
    except OSError:
        return ""


def owner(code, tmp_path):
    """Another process, which runs the code and then waits to be killed."""
    script = f"import time\n{code}\nprint('started', flush=True)\ntime.sleep(300)"
    process = Server(sys.executable, "-c", script, log=tmp_path / "owner.log", cwd=CHECKOUT)
    process.wait_until(lambda: "started" in process.log.read_text().split(), timeout=500)
    return process


def test_a_control_plane_dies_with_its_owner_and_not_with_the_thread_that_started_it(tmp_path):
    code = f"""
from pathlib import Path
from threading import Thread
from e2e.sandbox.control_plane import ControlPlane
plane = ControlPlane(directory=Path({str(tmp_path)!r}))
starter = Thread(target=plane.__enter__)
starter.start()
starter.join()
plane.kubectl("get", "namespaces")
"""
    process = owner(code, tmp_path)
    servers = [pid.name for pid in Path("/proc").glob("[0-9]*") if f"={tmp_path}/" in command_line(pid.name)]
    assert len(servers) == 2
    process.stop(signal.SIGKILL)
    wait_until("etcd and the API server are gone", lambda: not any(map(command_line, servers)))


@pytest.mark.parametrize("ending", ["down", "killed owner"])
def test_a_second_sandbox_leaves_nothing_behind_and_the_first_alone(sandbox, ending, tmp_path):
    second = Sandbox(f"test-{uuid.uuid4().hex[:8]}")
    process = owner(
        f"from e2e.sandbox.sandbox import Sandbox\nSandbox({second.name!r}).up(detach=False)", tmp_path
    )
    try:
        second.kubectl("run", "sleeper", f"--image={PAUSE_IMAGE}")
        second.kubectl("wait", "--for=condition=Ready", "pod/sleeper", "--timeout=60s")
        groups = [Path(folder) for folder in json.loads((second.directory / "cgroups.json").read_text())]
        pids = {pid for procs in groups[0].rglob("cgroup.procs") for pid in procs.read_text().split()}
        assert len(pids) > 8
        if ending == "down":
            second.down()
    finally:
        process.stop(signal.SIGKILL)

    wait_until("the sandbox's folder is gone", lambda: not second.directory.exists())
    assert not any(map(command_line, pids))
    assert not any(group.exists() for group in groups)
    assert second.name not in Path("/proc/self/mountinfo").read_text()
    # The two shared this image's layers.
    sandbox.kubectl(
        "run", second.name, f"--image={PAUSE_IMAGE}", "--restart=Never", "--rm", "--attach", "--", "true"
    )


def test_every_route_of_a_sandbox_ends_inside_it(sandbox):
    routes = json.loads(sandbox.run("ip", "-json", "route"))
    assert routes
    assert all(route["dst"].startswith(("10.96.", "10.244.")) and "gateway" not in route for route in routes)
