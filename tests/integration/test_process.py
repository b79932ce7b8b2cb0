"""`raycontroller run` as a process, with nothing reached into."""

import json
import re
import signal
import socket
import subprocess
import sys
import urllib.request
import uuid
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from e2e.sandbox.control_plane import ControlPlane
from e2e.sandbox.processes import Server
from tests.specs import ray_cluster

PROGRAM = Path(sys.executable).with_name("raycontroller")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()[1]


def command(kubeconfig, *flags):
    return [
        PROGRAM,
        "run",
        f"--kubeconfig={kubeconfig}",
        "-metrics-addr=0",
        "-health-probe-bind-address=0",
        *flags,
    ]


def refusal(kubeconfig, *flags):
    """The one error line of a start that fails."""
    ended = subprocess.run(command(kubeconfig, *flags), capture_output=True, text=True, timeout=60)
    (error,) = [line for line in map(json.loads, ended.stderr.splitlines()) if line["level"] != "info"]
    assert (ended.returncode, error.keys()) == (1, {"level", "ts", "logger", "msg"})
    return error["msg"]


def test_missing_crds_and_then_a_missing_server_each_give_one_line():
    with ControlPlane() as plane:
        assert re.search(
            r"rayclusters\.ray\.io.*raycontroller crds \| kubectl apply", refusal(plane.kubeconfig)
        )
        plane.stop_apiserver()
        assert re.search(rf"{plane.url}.*check the kubeconfig", refusal(plane.kubeconfig))


def test_missing_rights_give_one_line(control_plane, namespace):
    line = refusal(control_plane.service_account_kubeconfig(namespace, "default"))
    assert re.search(r"may not: .*create.* pods in all namespaces.*config/rbac", line)


def test_a_gate_that_needs_a_newer_kubernetes_gives_one_line(control_plane):
    line = refusal(control_plane.kubeconfig, "--feature-gates=SidecarSubmitterRestart=true")
    assert "SidecarSubmitterRestart needs Kubernetes 1.35" in line


def test_a_missing_kubeconfig_gives_one_line(tmp_path):
    assert f"{tmp_path}/none: no such file" in refusal(tmp_path / "none")


@pytest.fixture
def start(control_plane, namespace, tmp_path):
    started = []

    def start(*flags):
        scope = (f"--watch-namespace={namespace}", f"--leader-election-namespace={namespace}")
        log = tmp_path / f"{len(started)}.log"
        started.append(Server(*command(control_plane.kubeconfig, *scope, *flags), log=log))
        started[-1].wait_until(lambda: "Caches are filled" in log.read_text())
        return started[-1]

    yield start
    for server in started:
        server.stop()


def test_a_leader_logs_and_exports_as_kuberay_does_and_hands_over_when_stopped(
    control_plane, namespace, start
):
    def create(name):
        control_plane.kubectl("create", "-f", "-", input=yaml.safe_dump(ray_cluster(name, namespace)))

    port = free_port()
    leader = start(f"--metrics-addr=127.0.0.1:{port}")
    create("first")
    leader.wait_until(lambda: "CreatedWorkerPod" in leader.log.read_text())
    standby = start()

    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    scraped = text_string_to_metric_families(direct.open(f"http://127.0.0.1:{port}/metrics").read().decode())
    samples = {sample.name: sample for family in scraped for sample in family.samples}
    identity = {"name": "first", "namespace": namespace, "uid": samples["kuberay_cluster_info"].labels["uid"]}
    assert samples["kuberay_cluster_info"].labels == {**identity, "owner_kind": "None"}
    assert samples["kuberay_cluster_condition_provisioned"].labels == {**identity, "condition": "false"}
    assert samples["process_resident_memory_bytes"].value > 0

    leader.stop(signal.SIGTERM)
    assert leader.process.returncode == 0
    lines = [json.loads(line) for line in leader.log.read_text().splitlines()]
    assert {line["level"] for line in lines} == {"info"}
    assert lines[-1]["msg"] == "Released the Lease"
    created = next(line for line in lines if line.get("reason") == "CreatedWorkerPod")
    assert created["logger"] == "controllers.RayCluster"
    assert created["RayCluster"] == {"name": "first", "namespace": namespace}
    assert uuid.UUID(created["reconcileID"])

    create("second")
    standby.wait_until(lambda: "second-head" in standby.log.read_text())
    assert "first-head" not in standby.log.read_text()
