import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.specs import head_group, worker_group
from tests.unit.manifests.built import FOR_A_SERVICE, head, ray, worker

OWN = {"tcpSocket": {"port": 1}}
NODE, RAYLET, GCS = "/api/healthz", "/api/local_raylet_healthz", "/api/gcs_healthz"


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


@pytest.mark.parametrize("version", ["2.61.0", "2.46.0", ""])
def test_a_worker_is_asked_for_a_path_that_every_version_has(version):
    pod = worker(worker_group(rayStartParams={"dashboard-agent-listen-port": "7000"}), rayVersion=version)
    assert [probe["httpGet"] for probe in probes(pod).values()] == [{"path": RAYLET, "port": 7000}] * 3


@pytest.mark.parametrize(
    ("version", "image", "trusted"),
    [
        ("2.53.0", "registry:5000/ray:2.53.0-gpu@sha256:0", True),
        ("2.52.1", "ray:2.52.1", False),
        ("2.53.0", "ray:2.46.0", False),
        ("2.53.0", "mine:latest", False),
        ("", "ray:2.53.0", False),
    ],
)
def test_a_heads_version_counts_only_if_its_image_agrees(version, image, trusted):
    probe = probes(head(head=head_group(container={"image": image}), rayVersion=version))["readiness"]
    assert probe.get("httpGet") == ({"path": NODE, "port": 52365} if trusted else None)


def test_a_serving_worker_is_not_killed_for_lack_of_a_proxy():
    found = probes(worker(**FOR_A_SERVICE))
    assert found["startup"]["httpGet"]["path"] == found["liveness"]["httpGet"]["path"] == RAYLET
    assert found["readiness"]["failureThreshold"] == 1


def any_head(port, **params):
    params |= {"dashboard-agent-listen-port": str(port), "dashboard-port": str(port)}
    return head(head=head_group(rayStartParams=params), rayVersion="")


def head_without_dashboard(port):
    return any_head(port, **{"include-dashboard": "false"})


def serving_worker(port):
    container = {"ports": [{"name": "serve", "containerPort": port}]}
    group = worker_group(rayStartParams={"dashboard-agent-listen-port": str(port)}, container=container)
    return worker(group, **FOR_A_SERVICE)


@pytest.mark.parametrize(
    ("pod", "failing", "code"),
    [
        (any_head, {GCS: 404}, 0),
        (any_head, {NODE: 503}, 1),
        (any_head, {NODE: 404}, 0),
        (any_head, {NODE: 404, RAYLET: 503}, 1),
        (any_head, {NODE: 404, GCS: 503}, 1),
        (head_without_dashboard, {NODE: 404, GCS: 404}, 0),
        (serving_worker, {}, 0),
        (serving_worker, {RAYLET: 503}, 1),
        (serving_worker, {"/-/healthz": 503}, 1),
    ],
)
async def test_a_check_of_several_paths_needs_each_that_applies_and_only_bash(pod, failing, code):
    async def answer(request):
        assert not request.headers["User-Agent"].startswith("Mozilla")  # As an older dashboard checks it.
        return web.Response(status=failing.get(request.path, 200))

    async with RawTestServer(answer) as server:
        bash, option, script = probes(pod(server.port))["readiness"]["exec"]["command"]
        process = await asyncio.create_subprocess_exec(bash, option, f"PATH=; {script}")
        assert await process.wait() == code
