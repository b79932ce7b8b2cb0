"""The routes that reach Ray, through Kubernetes' real proxy to a fake dashboard."""

import io

import pytest
from aiohttp import web

from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.resources import PODS, SERVICES
from tests.fake_ray.dashboard import answer, only
from tests.integration.apiserver.conftest import ENDPOINTS
from tests.integration.apiserver.rig import POD_IP, SUBMITTER, rule

JOBS = "jobsubmissions/demo"
RIGHTS = {
    "cluster": rule("ray.io", "rayclusters", "get"),
    "pod": rule("", "pods", "get"),
    "token": rule("", "secrets", "get"),
    "proxy": rule("", "services/proxy", "get create"),
}


@pytest.fixture
async def submitter(api, admin):
    return api.using(await admin.token(SUBMITTER))


@pytest.fixture
def proxy(api):
    return f"/api/v1/namespaces/{api.namespace}/services/demo-head-svc:dashboard/proxy"


async def test_a_job_is_submitted_read_stopped_and_deleted_on_token_protected_ray(submitter, ray):
    body = {
        "entrypoint": "a && b",
        "runtimeEnv": "pip: [x]",
        "metadata": {"a": "b"},
        "numCpus": 0.5,
        "entrypointResources": {"TPU": "4"},
    }
    job_id = (await submitter("POST", JOBS, body)).ok()["submissionId"]
    assert ray.jobs.runs == [
        {
            "submission_id": job_id,
            "entrypoint": "a && b",
            "runtime_env": {"pip": ["x"]},
            "metadata": {"a": "b"},
            "entrypoint_num_cpus": 0.5,
            "entrypoint_resources": {"TPU": 4},
        }
    ]
    info = (await submitter("GET", f"{JOBS}/{job_id}")).ok()
    assert (info["status"], info["runtimeEnv"], info["startTime"].isdecimal()) == (
        "RUNNING",
        {"pip": '["x"]'},
        True,
    )
    assert (await submitter("GET", JOBS)).ok() == {"submissions": [info]}
    ray.jobs.logs[job_id] = "hello\n"
    assert (await submitter("GET", f"{JOBS}/log/{job_id}")).ok() == {"log": "hello\n"}

    assert (await submitter("POST", JOBS, body | {"submissionId": job_id})).body["code"] == 6
    assert (await submitter("DELETE", f"{JOBS}/{job_id}")).body["code"] == 9
    assert (await submitter("POST", f"{JOBS}/{job_id}")).ok() == {}
    assert (await submitter("DELETE", f"{JOBS}/{job_id}")).ok() == {}
    assert (await submitter("GET", f"{JOBS}/{job_id}")).status == 404
    assert not any(submitter.token in str(headers) for _, _, headers in ray.requests)


async def test_an_id_reaches_ray_as_text(submitter, ray):
    (await submitter("POST", JOBS, {"entrypoint": "a", "submissionId": "é a+&;"})).ok()
    assert (await submitter("GET", f"{JOBS}/%C3%A9%20a%2B%26%3B")).ok()["submissionId"] == "é a+&;"


@pytest.mark.parametrize("lacking", [*RIGHTS, None])
async def test_reaching_ray_takes_every_right_that_it_would_take_with_kubectl(api, admin, ray, lacking):
    caller = api.using(await admin.token(rules=[right for name, right in RIGHTS.items() if name != lacking]))
    reply = await caller("POST", JOBS, {"entrypoint": "a"})
    assert (reply.status, len(ray.jobs.runs)) == ((403, 0) if lacking else (200, 1))


async def test_ray_that_asks_kubernetes_gets_the_secrets_token_and_never_the_callers(submitter, admin, ray):
    await admin.patch(
        RAY_CLUSTERS, "demo", spec={"authOptions": {"mode": "token", "enableK8sTokenAuth": True}}
    )
    owners = {"ownerReferences": (await admin.find(PODS, "head"))["metadata"]["ownerReferences"]}
    container = {
        "name": "ray",
        "image": "ray",
        "env": [{"name": "RAY_ENABLE_K8S_TOKEN_AUTH", "value": "true"}],
    }
    await admin.create(
        PODS, "new", {"ray.io/cluster": "demo"}, metadata=owners, spec={"containers": [container]}
    )
    await admin.patch(PODS, "new", status={"podIP": POD_IP})
    await admin.patch(RAY_CLUSTERS, "demo", status={"head": {"podName": "new"}})
    assert (await submitter("GET", JOBS)).ok() == {"submissions": []}
    assert not any(submitter.token in str(headers) for _, _, headers in ray.requests)


async def test_a_service_that_the_spec_names_is_used_only_if_it_is_the_clusters(api, admin, ray):
    head = {"headService": {"metadata": {"name": "front"}}}
    await admin.patch(RAY_CLUSTERS, "demo", spec={"headGroupSpec": head})
    selector = {"ray.io/cluster": "demo", "ray.io/node-type": "head"}
    await admin.create(
        SERVICES, "front", spec={"ports": [{"name": "dashboard", "port": 8265}], "selector": selector}
    )
    await admin.create(ENDPOINTS, "front", subsets=(await admin.find(ENDPOINTS, "demo-head-svc"))["subsets"])
    caller = api.using(await admin.token(rules=[*RIGHTS.values(), rule("", "services", "get")]))
    assert ((await caller("GET", JOBS)).status, ray.requests) == (403, [])

    owners = (await admin.find(PODS, "head"))["metadata"]["ownerReferences"]
    await admin.patch(SERVICES, "front", metadata={"ownerReferences": owners})
    assert (await caller("GET", JOBS)).ok() == {"submissions": []}


async def test_open_ray_takes_no_right_to_secrets(api, admin, ray):
    ray.token = None
    caller = api.using(await admin.token(rules=[right for name, right in RIGHTS.items() if name != "token"]))
    assert (await caller("GET", JOBS)).ok() == {"submissions": []}


async def test_a_cluster_that_is_not_ready_or_names_someone_elses_pod_is_not_called(submitter, admin, ray):
    await admin.patch(RAY_CLUSTERS, "demo", status={"state": "suspended"})
    assert (await submitter("GET", JOBS)).body["code"] == 9
    await admin.patch(RAY_CLUSTERS, "demo", status={"state": "ready"})
    await admin.patch(PODS, "head", metadata={"ownerReferences": None})
    assert (await submitter("GET", JOBS)).body["code"] == 9
    assert ray.requests == []


async def test_a_bad_submission_is_400_and_a_broken_dashboard_503(submitter, ray):
    for field, value in (
        ("runtimeEnv", "- a"),
        ("submissionId", "a/b"),
        ("submissionId", "why?"),
        ("submissionId", "{a}"),
        ("entrypointResources", {"TPU": "many"}),
    ):
        reply = await submitter("POST", JOBS, {"entrypoint": "a", field: value})
        assert (reply.status, reply.body["message"].startswith(field)) == (400, True)
    ray.fault = only("POST", answer(500, "RuntimeError: status code 400: Traceback:\nValueError: no GPU\n."))
    reply = await submitter("POST", JOBS, {"entrypoint": "a"})
    assert (reply.status, reply.body["message"]) == (400, "Ray refuses the request: no GPU")
    ray.fault = answer(200, "<html>")
    assert (await submitter("GET", JOBS)).status == 503


async def test_a_services_proxy_carries_rays_token_and_uploads(submitter, ray, proxy):
    assert (await submitter("GET", f"{proxy}/api/version")).status == 401
    token = {"X-Ray-Authorization": f"Bearer {ray.token}"}
    assert (await submitter("GET", f"{proxy}/api/version", headers=token)).ok()["ray_version"] == "2.61.0"

    async def measure(request, _):
        return web.json_response([len(await request.read()), request.query_string])

    ray.fault = measure
    reply = await submitter("PUT", f"{proxy}/api/packages/gcs/a.zip?a=b", data=io.BytesIO(bytes(3 * 2**20)))
    assert reply.ok() == [3 * 2**20, "a=b"]


async def test_only_rays_services_are_proxied(submitter, admin, ray, proxy):
    assert (await submitter("GET", proxy.replace(":dashboard", ":a:b:c"))).status == 400
    assert (await submitter("GET", f"{proxy}/../../other/proxy/")).status == 400
    await admin.patch(SERVICES, "demo-head-svc", metadata={"labels": None})
    assert (await submitter("GET", f"{proxy}/api/version")).status == 404
    assert ray.requests == []


@pytest.mark.parametrize(("method", "tries"), [("GET", 4), ("POST", 1)])
async def test_a_failed_read_is_tried_again_and_a_failed_write_never(
    submitter, ray, proxy, monkeypatch, method, tries
):
    monkeypatch.setattr("raycontroller.apiserver.relay.RETRY_PAUSES", (0, 0, 0))
    ray.fault = only(method, answer(503))
    assert (await submitter(method, f"{proxy}/api/jobs/")).status == 503
    assert ray.count(method) == tries
