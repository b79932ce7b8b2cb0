"""What all v1 routes have in common, and compute templates."""

import pytest

from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS, RAY_SERVICES
from raycontroller.kube.resources import CONFIG_MAPS
from tests import api_bodies as bodies
from tests.api_bodies import FULL_CLUSTER_SPEC, cluster_spec, head
from tests.integration.apiserver.rig import EDITOR, kubernetes_requests, rule, server

KINDS = {"clusters": bodies.cluster, "jobs": bodies.job, "services": bodies.service}
RESOURCES = {"clusters": RAY_CLUSTERS, "jobs": RAY_JOBS, "services": RAY_SERVICES}
BODIES = KINDS | {"compute_templates": bodies.template}


def verdict(reply):
    return reply.status, reply.body.get("code")


@pytest.mark.parametrize("plural", BODIES)
async def test_a_duplicate_is_409_a_missing_object_404_and_a_bad_body_400(api, plural):
    body = BODIES[plural]("demo")
    created = (await api("POST", plural, body)).ok()
    assert (await api("GET", f"{plural}/demo")).ok() == created
    assert verdict(await api("POST", plural, body)) == (409, 6)
    assert (await api("DELETE", f"{plural}/demo")).ok() == {}
    for method in ("GET", "DELETE"):
        assert verdict(await api(method, f"{plural}/demo")) == (404, 5)
    for field, value in (("name", 7), ("namespace", "elsewhere")):
        reply = await api("POST", plural, body | {field: value})
        assert (verdict(reply), reply.body["message"].split(":")[0]) == ((400, 3), field)


@pytest.mark.parametrize("plural", KINDS)
async def test_kubernetes_keeps_every_field_and_an_unlabelled_object_is_not_served(api, admin, plural):
    assert (await api("POST", plural, KINDS[plural](spec=FULL_CLUSTER_SPEC))).ok()[
        "clusterSpec"
    ] == FULL_CLUSTER_SPEC
    await admin.patch(RESOURCES[plural], "demo", metadata={"labels": {"app.kubernetes.io/managed-by": None}})
    assert (await api("GET", plural)).ok() == {plural: []}
    for method in ("GET", "DELETE"):
        assert (await api(method, f"{plural}/demo")).status == 404
    assert await admin.find(RESOURCES[plural], "demo")


@pytest.mark.parametrize(
    ("plural", "size", "token", "following"),
    [("clusters", "limit", "continue", "continue"), ("services", "pageSize", "page_token", "nextPageToken")],
)
async def test_a_list_comes_in_pages(api, plural, size, token, following):
    for name in "abc":
        (await api("POST", plural, KINDS[plural](name))).ok()
    first = (await api("GET", f"{plural}?{size}=2")).ok()
    last = (await api("GET", f"{plural}?{size}=2&{token}={first[following]}")).ok()
    assert [each["name"] for page in (first, last) for each in page[plural]] == ["a", "b", "c"]
    assert following not in last
    for query in (f"{token}=nonsense", f"{size}=-1"):
        assert (await api("GET", f"{plural}?{query}")).status == 400


async def test_clusters_and_jobs_report_their_status(api, admin):
    (await api("POST", "clusters", bodies.cluster())).ok()
    await admin.patch(RAY_CLUSTERS, "demo", status={"state": "ready", "endpoints": {"dashboard": "8265"}})
    cluster = (await api("GET", "clusters/demo")).ok()
    assert (cluster["clusterState"], cluster["serviceEndpoint"]) == ("ready", {"dashboard": "8265"})

    (await api("POST", "jobs", bodies.job())).ok()
    status = {
        "jobId": "j",
        "jobStatus": "FAILED",
        "jobDeploymentStatus": "Failed",
        "endTime": "2026-01-01T00:00:00Z",
    }
    await admin.patch(RAY_JOBS, "demo", status=status)
    assert status.items() <= (await api("GET", "jobs/demo")).ok().items()


async def test_what_kubernetes_finds_invalid_is_a_400(api):
    reply = await api("POST", "clusters", bodies.cluster(annotations={"a b": "c"}))
    assert verdict(reply) == (400, 3)
    assert 'annotations: Invalid value: "a b"' in reply.body["message"]


async def test_an_unknown_field_is_named_in_a_warning_even_beside_an_error(api):
    reply = await api("POST", "clusters", bodies.cluster(spec=cluster_spec(head(imgae="x")), colour="red"))
    assert reply.status == 200
    assert sorted(reply.warnings) == [
        r'299 - "unknown field \"clusterSpec.headGroupSpec.imgae\""',
        r'299 - "unknown field \"colour\""',
    ]
    reply = await api("POST", "compute_templates", {"name": "a", "cpus": 1, "memory": 1})
    assert (reply.body["message"], reply.warnings) == (
        "cpu: is required",
        [r'299 - "unknown field \"cpus\""'],
    )


async def test_only_compute_templates_are_read_used_or_deleted_as_such(api, admin):
    await admin.create(CONFIG_MAPS, "settings", data={"cpu": "1", "memory": "1"})
    for method in ("GET", "DELETE"):
        assert (await api(method, "compute_templates/settings")).status == 404
    reply = await api("POST", "clusters", bodies.cluster(spec=cluster_spec(head(computeTemplate="settings"))))
    assert (reply.status, reply.body["message"].split(":")[0]) == (
        400,
        "clusterSpec.headGroupSpec.computeTemplate",
    )
    assert await admin.find(CONFIG_MAPS, "settings")


async def test_a_damaged_template_spoils_no_list_and_can_be_deleted(api, admin):
    await admin.create(
        CONFIG_MAPS, "damaged", {"ray.io/config-type": "compute-template"}, data={"cpu": "lots"}
    )
    reply = await api("GET", "compute_templates")
    assert [each["name"] for each in reply.ok()["computeTemplates"]] == ["small"]
    assert "/damaged: its ConfigMap is damaged: cpu" in reply.warnings[0]
    (await api("DELETE", "compute_templates/damaged")).ok()


@pytest.mark.parametrize(
    "path",
    [
        "clusters/..",
        "clusters/%2E%2E",
        "clusters/a%2Fstatus",
        "services/a%3Fwatch=1",
        "services/a,regarding.kind=Pod",
        "compute_templates/..%2Fsecrets%2Fa",
        "jobsubmissions/a/..%2F..%2Fversion",
        "/apis/v1/namespaces/a%2Fsecrets%2F../clusters",
    ],
)
async def test_a_name_that_could_alter_a_path_or_selector_never_reaches_kubernetes(api, path):
    before = kubernetes_requests()
    assert verdict(await api("GET", path)) == (400, 3)
    assert kubernetes_requests() == before


async def test_unknown_routes_and_methods_answer_in_json(api):
    assert verdict(await api("GET", "image_templates")) == (404, 5)
    assert verdict(await api("PUT", "clusters/demo")) == (405, 12)


@pytest.mark.parametrize(
    "path",
    ["services", "services/a", "jobsubmissions/a", "/apis/v1/compute_templates", "/apis/ray.io/v1/rayjobs"],
)
async def test_no_token_or_a_false_one_is_401_and_too_few_rights_403(api, admin, path):
    missing = await api.using(None)("GET", path)
    assert (missing.status, missing.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert (await api.using("false")("GET", path)).status == 401
    assert (await api.using(await admin.token())("GET", path)).status == 403


async def test_rights_end_at_their_verbs_and_their_namespace(api, admin, plane):
    reader = api.using(
        await admin.token(rules=[rule("ray.io", "rayjobs", "get list"), rule("", "configmaps", "get")])
    )
    (await api("POST", "jobs", bodies.job())).ok()
    (await reader("GET", "jobs/demo")).ok()
    assert verdict(await reader("DELETE", "jobs/demo")) == (403, 7)
    assert verdict(await reader("POST", "jobs", bodies.job("other"))) == (403, 7)
    assert (await api("GET", "/apis/v1/namespaces/default/jobs")).status == 403
    assert (await api("GET", "/apis/v1/jobs")).status == 403

    plane.kubectl(
        "create",
        "clusterrolebinding",
        api.namespace,
        f"--clusterrole={EDITOR}",
        f"--group=system:serviceaccounts:{api.namespace}",
    )
    assert (api.namespace, "demo") in [
        (job["namespace"], job["name"]) for job in (await api("GET", "/apis/v1/jobs")).ok()["jobs"]
    ]


async def test_the_shipped_account_can_do_nothing(plane):
    kubeconfig = plane.service_account_kubeconfig("ray-system", "kuberay-apiserver")
    async with server(kubeconfig, "ray-system", allow_anonymous=True) as anonymous:
        assert {(await anonymous("GET", plural)).status for plural in BODIES} == {403}


async def test_only_the_flag_lends_the_servers_account_and_only_to_callers_without_a_token(plane, admin):
    async with server(plane.kubeconfig, admin.namespace, allow_anonymous=True) as anonymous:
        (await anonymous("POST", "compute_templates", bodies.template())).ok()
        assert (await anonymous.using(await admin.token())("GET", "jobs")).status == 403
        for headers in (
            {"Authorization": "Bearer "},
            {"Authorization": "Basic YTpi"},
            {"Origin": "https://other.example"},
        ):
            assert (await anonymous("GET", "jobs", headers=headers)).status == 401


async def test_a_call_that_asks_to_run_as_someone_else_does_not_run_as_its_caller(api):
    for path in ("jobs", RAY_JOBS.path(api.namespace)):
        reply = await api("GET", path, headers={"Impersonate-User": "nobody"})
        assert (reply.status, reply.body["message"].split(":")[0]) == (400, "Impersonate-User")


async def test_an_unknown_parameter_is_named_on_every_route(api):
    for path in ("jobs", "compute_templates", "compute_templates/small"):
        assert (await api("GET", f"{path}?colour=red")).warnings == [r'299 - "unknown parameter \"colour\""']
