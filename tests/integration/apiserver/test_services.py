import asyncio
import json
import re

import pytest
import yaml

from e2e.sandbox.images import CHECKOUT
from raycontroller.api.resources import RAY_CLUSTERS, RAY_SERVICES
from raycontroller.api.validation import parse_service, serve_config_of
from raycontroller.apiserver.routes.resources import ALL_GATES
from raycontroller.kube.client import Client
from raycontroller.kube.resources import EVENTS, INGRESSES, SERVICES
from tests import api_bodies as bodies
from tests.api_bodies import FULL_CLUSTER_SPEC, LEGACY_SERVICE, cluster_spec, head, worker
from tests.integration.apiserver.rig import kubernetes_requests, rule

SERVING = {
    "rayClusterName": "demo-abcde",
    "rayClusterStatus": {"state": "ready", "endpoints": {"serve": "8000"}},
    "applicationStatuses": {
        "shop": {
            "status": "DEPLOYING",
            "message": "Soon.",
            "serveDeploymentStatuses": {"Tea": {"status": "HEALTHY"}},
        }
    },
}


async def record(admin, resource, name, reason, uid=None, second=0):
    regarding = {
        "apiVersion": "ray.io/v1",
        "kind": resource.kind,
        "namespace": admin.namespace,
        "name": name,
        "uid": uid,
    }
    reporter = dict.fromkeys(("reportingController", "reportingInstance", "action"), "test")
    moment = f"2026-01-01T00:00:0{second}.000000Z"
    await admin.create(
        EVENTS,
        reason.lower(),
        regarding=regarding,
        reason=reason,
        note="Note.",
        type="Normal",
        eventTime=moment,
        **reporter,
    )


async def route(admin, service, host=None):
    path = {
        "path": "/",
        "pathType": "Prefix",
        "backend": {"service": {"name": service, "port": {"number": 80}}},
    }
    await admin.create(INGRESSES, service, spec={"rules": [{"host": host, "http": {"paths": [path]}}]})


async def status_of(api):
    one = (await api("GET", "services/demo")).ok()
    assert (await api("GET", "services")).ok() == {"services": [one]}
    return one["rayServiceStatus"]


async def test_a_service_is_created_read_updated_and_deleted(api):
    created = (await api("POST", "services", bodies.service(spec=FULL_CLUSTER_SPEC))).ok()
    assert created["clusterSpec"] == FULL_CLUSTER_SPEC
    assert (await api("GET", "services/demo")).ok() == created
    assert (await api("PUT", "services/demo", created)).ok() == created

    (await api("PUT", "services/demo", bodies.service(serveConfigV2="applications: []", user="bob"))).ok()
    updated = (await api("GET", "services/demo")).ok()
    assert (updated["serveConfigV2"], updated["user"], updated["generation"]) == (
        "applications: []",
        "bob",
        "2",
    )

    assert (await api("DELETE", "services/demo")).ok() == {}
    assert (await api("GET", "services")).ok() == {"services": []}


async def test_a_reply_has_applications_endpoints_and_the_events_of_the_service_and_its_cluster(api, admin):
    (await api("POST", "services", bodies.service())).ok()
    stored = await admin.patch(RAY_SERVICES, "demo", status={"activeServiceStatus": SERVING})
    await record(admin, RAY_SERVICES, "demo", "Own", stored["metadata"]["uid"], second=2)
    await record(admin, RAY_CLUSTERS, "demo-abcde", "OfCluster", second=1)
    await record(admin, RAY_SERVICES, "demo", "OfDeletedNamesake", "other-uid")
    await record(admin, RAY_CLUSTERS, "demo", "OfOtherKind")

    status = await status_of(api)
    first, second = status.pop("rayServiceEvents")
    assert first["reason"] == "OfCluster"
    assert second | {"createdAt": ""} == {
        "id": "own",
        "name": "demo-own",
        "reason": "Own",
        "message": "Note.",
        "type": "Normal",
        "count": 1,
        "createdAt": "",
        **dict.fromkeys(("firstTimestamp", "lastTimestamp"), "2026-01-01T00:00:02.000000Z"),
    }
    deployments = [{"deploymentName": "Tea", "status": "HEALTHY"}]
    assert status == {
        "rayClusterName": "demo-abcde",
        "rayClusterState": "ready",
        "serviceEndpoint": {"serve": "8000"},
        "serveApplicationStatus": [
            {"name": "shop", "status": "DEPLOYING", "message": "Soon.", "serveDeploymentStatus": deployments}
        ],
    }


async def test_a_service_that_has_never_served_reports_the_cluster_that_is_starting(api, admin):
    (await api("POST", "services", bodies.service())).ok()
    await admin.patch(RAY_SERVICES, "demo", status={"pendingServiceStatus": SERVING})
    assert (await status_of(api))["serveApplicationStatus"][0]["message"] == "Soon."


async def test_the_ingress_address_is_the_best_way_in(api, admin):
    (await api("POST", "services", bodies.service(spec=cluster_spec(head(serviceType="LoadBalancer"))))).ok()
    await admin.patch(RAY_SERVICES, "demo", status={"activeServiceStatus": SERVING})
    await route(admin, "demo-abcde-head-svc")
    assert "ingressAddress" not in await status_of(api)

    await admin.patch(
        INGRESSES, "demo-abcde-head-svc", status={"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}}
    )
    assert (await status_of(api))["ingressAddress"] == "192.0.2.1"

    origin = {"ray.io/originated-from-crd": "RayService"}
    await admin.create(
        SERVICES, "demo-serve-svc", origin, spec={"type": "LoadBalancer", "ports": [{"port": 80}]}
    )
    await admin.patch(
        SERVICES, "demo-serve-svc", status={"loadBalancer": {"ingress": [{"hostname": "lb.example"}]}}
    )
    assert (await status_of(api))["ingressAddress"] == "lb.example"

    await route(admin, "demo-serve-svc", "shop.example")
    assert (await status_of(api))["ingressAddress"] == "shop.example"


async def test_a_caller_who_may_not_see_events_gets_the_service_and_a_warning(api, admin):
    (await api("POST", "services", bodies.service())).ok()
    reply = await api.using(await admin.token(rules=[rule("ray.io", "rayservices", "get")]))(
        "GET", "services/demo"
    )
    assert reply.ok()["name"] == "demo"
    assert "events.events.k8s.io is forbidden" in reply.warnings[0]


@pytest.mark.parametrize("version", ["v1", "v1alpha2"])
async def test_the_legacy_request_and_its_patch_work_under_both_prefixes(api, admin, version):
    services = f"/apis/{version}/namespaces/{api.namespace}/services"
    created = await api("POST", services, LEGACY_SERVICE)
    assert (created.ok()["namespace"], created.warnings) == (api.namespace, [])

    patch = {
        "workerGroupUpdateSpec": [
            {"groupName": "workers", "replicas": 2, "minReplicas": 2, "maxReplicas": 3}
        ],
        "serveDeploymentGraphSpec": {"serveConfigs": [{"deploymentName": "Tea", "replicas": 3}]},
    }
    reply = (await api("PATCH", f"{services}/shop/configs", patch)).ok()
    assert reply["serveDeploymentGraphSpec"]["serveConfigs"][0]["replicas"] == 3
    spec = parse_service(await admin.find(RAY_SERVICES, "shop"), ALL_GATES)
    assert spec.ray_cluster_config.worker_group_specs[0].replicas == 2
    assert serve_config_of(spec)["applications"][0]["deployments"][0]["num_replicas"] == 3


async def test_an_update_targets_the_paths_name(api):
    for name in ("one", "two"):
        (await api("POST", "services", bodies.service(name))).ok()
    reply = await api("PUT", "services/one", bodies.service("two", user="bob"))
    assert (reply.status, reply.body["message"][:5]) == (400, "name:")
    assert {each["user"] for each in (await api("GET", "services")).ok()["services"]} == {"ada"}


async def test_an_update_keeps_what_others_set_even_between_its_read_and_its_write(api, admin, monkeypatch):
    (await api("POST", "services", bodies.service())).ok()
    theirs = [
        {"metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}}},
        {"metadata": {"finalizers": ["example.com/hold"]}, "spec": {"suspend": True}},
    ]
    replace = Client.replace

    async def after_someone_else(*arguments):
        if theirs:
            await admin.patch(RAY_SERVICES, "demo", **theirs.pop())
        return await replace(*arguments)

    monkeypatch.setattr(Client, "replace", after_someone_else)
    (await api("PUT", "services/demo", bodies.service(serveConfigV2="applications: []"))).ok()
    stored = await admin.find(RAY_SERVICES, "demo")
    metadata = stored["metadata"]
    assert (metadata["labels"]["team"], metadata["finalizers"]) == ("a", ["example.com/hold"])
    assert metadata["annotations"].keys() == {"note", "ray.io/creation-timestamp", "ray.io/update-timestamp"}
    assert (stored["spec"]["suspend"], stored["spec"]["serveConfigV2"]) == (True, "applications: []")

    (await api("DELETE", "services/demo")).ok()
    assert "deleteAt" in (await api("GET", "services/demo")).ok()


async def test_concurrent_patches_all_take_effect(api):
    names = [f"group-{number}" for number in range(8)]
    (await api("POST", "services", bodies.service(spec=cluster_spec(workers=list(map(worker, names)))))).ok()
    patches = (
        {"workerGroupUpdateSpec": [{"groupName": name, "replicas": 5, "minReplicas": 5, "maxReplicas": 5}]}
        for name in names
    )
    replies = await asyncio.gather(*(api("PATCH", "services/demo/configs", patch) for patch in patches))
    assert {reply.status for reply in replies} == {200}
    groups = (await api("GET", "services/demo")).ok()["clusterSpec"]["workerGroupSpec"]
    assert [group["replicas"] for group in groups] == [5] * 8


async def test_of_two_updates_from_the_same_read_the_second_is_a_conflict(api):
    read = (await api("POST", "services", bodies.service())).ok()
    (await api("PUT", "services/demo", read | {"version": "2.62.0"})).ok()
    second = await api("PUT", "services/demo", read | {"serveConfigV2": "applications: []"})
    assert (second.status, second.body["code"]) == (409, 10)


async def test_listing_a_thousand_services_takes_three_requests(api, admin):
    (await api("POST", "services", bodies.service(spec=cluster_spec(workers=[])))).ok()
    stored = await admin.patch(RAY_SERVICES, "demo", status={"activeServiceStatus": SERVING})
    spec = {"rayClusterConfig": {"headGroupSpec": {"template": {}}}}
    await asyncio.gather(
        *(admin.create(RAY_SERVICES, f"s{n}", stored["metadata"]["labels"], spec=spec) for n in range(999))
    )
    before = kubernetes_requests()
    assert len((await api("GET", "services")).ok()["services"]) == 1000
    assert kubernetes_requests() - before == 3


async def test_the_manual_shows_the_same_service_twice(api, admin):
    page = (CHECKOUT / "docs" / "apiserver.md").read_text().split("## A service, both ways")[1]
    manifest, body = (
        re.search(rf"```{language}\n(.*?)```", page, re.DOTALL)[1] for language in ("yaml", "json")
    )
    created = await api("POST", "services", json.loads(body))
    assert (created.status, created.warnings) == (200, [])
    specs = [
        parse_service(each, ALL_GATES)
        for each in (yaml.safe_load(manifest), await admin.find(RAY_SERVICES, "shop"))
    ]

    def essence(spec):
        groups = spec.ray_cluster_config.groups
        sizes = [
            (group.ray_container["image"], group.ray_container["resources"]["limits"]) for group in groups
        ]
        return serve_config_of(spec), sizes, [group.model_dump(exclude={"template"}) for group in groups]

    assert essence(specs[0]) == essence(specs[1])
