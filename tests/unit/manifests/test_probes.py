import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.specs import head_group, worker_group
from tests.unit.manifests.built import FOR_A_SERVICE, head, ray, worker

OWN = {"tcpSocket": {"port": 1}}


def probes(pod):
    return {key.removesuffix("Probe"): probe for key, probe in ray(pod).items() if key.endswith("Probe")}


def test_a_pod_is_probed_often_only_while_it_starts():
    timings = {
        name: (probe.get("initialDelaySeconds", 0), probe["periodSeconds"], probe["failureThreshold"])
        for name, probe in probes(worker()).items()
    }
    assert timings == {"startup": (0, 1, 630), "liveness": (0, 5, 120), "readiness": (0, 5, 10)}


@pytest.mark.parametrize("own", ["startup", "liveness", "readiness"])
def test_a_users_probe_is_neither_replaced_nor_held_back(own):
    found = probes(worker(worker_group(container={f"{own}Probe": OWN})))
    assert found[own] == OWN
    assert set(found) == {own, "liveness", "readiness"}


@pytest.mark.parametrize(
    ("version", "path"),
    [("2.53.0", "/api/healthz"), ("2.52.1", "/api/local_raylet_healthz"), ("", "/api/local_raylet_healthz")],
)
def test_a_worker_is_asked_for_a_path_that_its_version_has(version, path):
    pod = worker(worker_group(rayStartParams={"dashboard-agent-listen-port": "7000"}), rayVersion=version)
    assert [probe["httpGet"] for probe in probes(pod).values()] == [{"path": path, "port": 7000}] * 3


def test_a_head_without_a_dashboard_can_become_ready():
    pod = head(head=head_group(rayStartParams={"include-dashboard": "false"}), rayVersion="2.46.0")
    assert probes(pod)["readiness"]["httpGet"] == {"path": "/api/local_raylet_healthz", "port": 52365}


def test_a_serving_worker_is_not_killed_for_lack_of_a_proxy():
    found = probes(worker(**FOR_A_SERVICE))
    assert found["startup"]["httpGet"]["path"] == found["liveness"]["httpGet"]["path"] == "/api/healthz"
    assert found["readiness"]["failureThreshold"] == 1


def old_head(port):
    params = {"dashboard-agent-listen-port": str(port), "dashboard-port": str(port)}
    return head(head=head_group(rayStartParams=params), rayVersion="")


def serving_worker(port):
    container = {"ports": [{"name": "serve", "containerPort": port}]}
    group = worker_group(rayStartParams={"dashboard-agent-listen-port": str(port)}, container=container)
    return worker(group, **FOR_A_SERVICE)


@pytest.mark.parametrize(
    ("pod", "failing", "code"),
    [
        (old_head, None, 0),
        (old_head, "/api/local_raylet_healthz", 1),
        (old_head, "/api/gcs_healthz", 1),
        (serving_worker, None, 0),
        (serving_worker, "/api/local_raylet_healthz", 1),
        (serving_worker, "/-/healthz", 1),
    ],
)
async def test_a_double_check_needs_both_answers_and_only_bash(pod, failing, code):
    async def answer(request):
        return web.Response(status=503 if request.path == failing else 200)

    async with RawTestServer(answer) as server:
        bash, option, script = probes(pod(server.port))["readiness"]["exec"]["command"]
        process = await asyncio.create_subprocess_exec(bash, option, f"PATH=; {script}")
        assert await process.wait() == code
