"""The package works where pip puts it, far from the checkout. These tests need no root."""

import os
import signal
import sys

import pytest

from e2e.sandbox.control_plane import ControlPlane
from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.processes import Server, run

PINNED = ("--constraint", CHECKOUT / "requirements" / "runtime.txt")


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, CHECKOUT)
    return next(folder.glob("raycontroller-*.whl"))


def git_url(_):
    return f"git+{CHECKOUT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_package_prints_its_crds_and_runs_on_the_current_kubeconfig(source, tmp_path):
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", programs.parent)
    run(programs / "pip", "install", *PINNED, source(tmp_path), cwd=tmp_path)

    with ControlPlane(controller_manager=True) as plane:
        elsewhere = {
            "cwd": tmp_path,
            "env": {"PATH": os.environ["PATH"], "KUBECONFIG": str(plane.kubeconfig)},
        }
        plane.kubectl("apply", "-f", "-", input=run(programs / "raycontroller", "crds", **elsewhere))
        plane.wait_for_crds()
        plane.kubectl("apply", "-f", CHECKOUT / "config" / "samples" / "raycluster.yaml")

        free_ports = ("--metrics-addr=127.0.0.1:0", "--health-probe-bind-address=127.0.0.1:0")
        operator = Server(
            programs / "raycontroller", "run", *free_ports, log=tmp_path / "operator.log", **elsewhere
        )
        try:
            operator.wait_until(lambda: len(plane.kubectl("get", "pods", "-o", "name").split()) == 2)
        finally:
            operator.stop(signal.SIGTERM)
        assert operator.process.returncode == 0
