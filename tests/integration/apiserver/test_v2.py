import json

import pytest
import yaml

from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS
from raycontroller.kube.resources import EVENTS
from tests import api_bodies as bodies
from tests.integration.apiserver.rig import kubernetes_requests, server
from tests.specs import head_group, ray_cluster, worker_group

YAML = {"Content-Type": "application/yaml"}


@pytest.fixture
def clusters(api):
    return RAY_CLUSTERS.path(api.namespace)


async def test_bodies_codes_and_warnings_are_kubernetes_own(api, clusters):
    manifest = ray_cluster(namespace=api.namespace, colour="red")
    created = await api("POST", clusters, manifest)
    assert (created.status, created.warnings) == (201, [r'299 - "unknown field \"spec.colour\""'])
    assert (await api("POST", clusters, manifest)).body["reason"] == "AlreadyExists"

    merge = {"Content-Type": "application/merge-patch+json"}
    assert (await api("PATCH", f"{clusters}/demo", {"spec": {"suspend": True}}, merge)).ok()["spec"][
        "suspend"
    ]
    table = {"Accept": "application/json;as=Table;g=meta.k8s.io;v=v1"}
    assert (await api("GET", clusters, headers=table)).ok()["rows"][0]["cells"][0] == "demo"
    assert (await api("GET", f"{clusters}?labelSelector=a%3Db")).ok()["items"] == []
    (await api("DELETE", f"{clusters}/demo")).ok()


async def test_a_watch_streams_and_outlasts_the_timeouts(plane, api, admin, clusters):
    # Kubernetes turns a kind's first watches away while it fills its cache.
    (await api("GET", f"{clusters}?resourceVersion=0")).ok()
    async with (
        server(plane.kubeconfig, api.namespace, api.token, call_timeout=2, client_timeout=2) as quick,
        quick.open("GET", f"{clusters}?watch=True&resourceVersion=0&timeoutSeconds=3") as watch,
    ):
        assert watch.status == 200, await watch.text()
        for name in ("one", "two"):
            await admin.client.create(RAY_CLUSTERS, ray_cluster(name, api.namespace))
            assert json.loads(await watch.content.readline())["object"]["metadata"]["name"] == name
        assert await watch.read() == b""


async def test_a_compute_template_is_applied_to_each_group_that_names_one(api, clusters):
    gpu = bodies.template("gpu", gpu=1, tolerations=[{"key": "gpu", "operator": "Exists"}])
    (await api("POST", "compute_templates", gpu)).ok()
    first = worker_group("a", sidecars=[{"name": "logs", "image": "x"}], computeTemplate="gpu")
    # One template for both groups becomes an alias in YAML.
    workers = [first, first | {"groupName": "b", "computeTemplate": "small"}]
    manifest = ray_cluster(namespace=api.namespace, workers=workers)
    reply = await api("POST", clusters, data=yaml.safe_dump(manifest), headers=YAML)
    assert (reply.status, reply.warnings) == (201, [])

    a, b = (group["template"] for group in reply.body["spec"]["workerGroupSpecs"])
    size = {"cpu": "1", "memory": "3Gi"}
    assert [each["resources"]["limits"] for each in a["spec"]["containers"]] == [
        size | {"nvidia.com/gpu": "1"},
        size,
    ]
    assert a["spec"]["tolerations"] == [{"key": "gpu", "operator": "Exists", "effect": "PreferNoSchedule"}]
    assert a["metadata"]["annotations"] == {"ray.io/compute-template": "gpu"}
    assert (b["spec"]["containers"][0]["resources"]["requests"], b["spec"].get("tolerations")) == (size, None)


@pytest.mark.parametrize(
    ("group", "status"),
    [
        (head_group(computeTemplate="none"), 422),
        (head_group(computeTemplate="../secrets/a"), 422),
        ({"computeTemplate": "small", "template": {"spec": {"containers": 7}}}, 400),
    ],
)
async def test_a_template_that_cannot_be_applied_is_refused(api, group, status):
    job = {"apiVersion": "ray.io/v1", "kind": "RayJob", "spec": {"rayClusterSpec": {"headGroupSpec": group}}}
    reply = await api("POST", RAY_JOBS.path(api.namespace), job)
    assert (reply.status, reply.body["kind"]) == (status, "Status")
    assert reply.body["message"].startswith("spec.rayClusterSpec.headGroupSpec.")


async def test_bodies_of_another_type_or_past_the_limits_are_refused(api, clusters):
    bomb = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))
    for data, content_type, cause in (
        ("{}", "text/plain", "Content-Type"),
        (bomb, "application/yaml", "aliases"),
        ("[" * 100 + "]" * 100, "application/json", "nested"),
    ):
        reply = await api("POST", clusters, data=data, headers={"Content-Type": content_type})
        assert (reply.status, cause in reply.body["message"]) == (400, True)


async def test_only_events_about_ray_are_passed_on(api, admin):
    common = {"type": "Normal", "eventTime": "2026-01-01T00:00:00.000000Z"}
    common |= dict.fromkeys(("reportingController", "reportingInstance", "action", "reason"), "test")
    for name, version in (("ray", "ray.io/v1"), ("pod", "v1")):
        await admin.create(
            EVENTS, name, regarding={"apiVersion": version, "namespace": api.namespace, "name": "a"}, **common
        )
    for query, expected in (
        ("", ["ray"]),
        ("?fieldSelector=regarding.name%3Da", ["ray"]),
        ("?fieldSelector=regarding.apiVersion%3Dv1", []),
    ):
        events = (await api("GET", EVENTS.path(api.namespace) + query)).ok()["items"]
        assert [event["metadata"]["name"] for event in events] == expected


@pytest.mark.parametrize(
    "path",
    [
        "/apis/ray.io/v1/../../../api/v1/secrets",
        "/apis/ray.io/v1/%2e%2e/x",
        "/apis/ray.io/v1/a%2F..",
        "/api/v1/secrets",
    ],
)
async def test_nothing_else_of_kubernetes_can_be_reached(api, path):
    before = kubernetes_requests()
    assert (await api("GET", path)).status in (400, 404)
    assert kubernetes_requests() == before


async def test_it_can_be_turned_off(plane, api, clusters):
    async with server(plane.kubeconfig, api.namespace, api.token, enable_v2=False) as without:
        assert (await without("GET", clusters)).status == 404
