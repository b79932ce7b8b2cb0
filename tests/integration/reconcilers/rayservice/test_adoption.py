"""Taking over from KubeRay."""

import json

import pytest

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_SERVICES
from raycontroller.kube.objects import Meta, owner_reference
from raycontroller.kube.resources import SERVICES
from raycontroller.manifests.metadata import VERSION_STAMP
from tests.integration.reconcilers.rayservice.conftest import ACTIVE
from tests.integration.reconcilers.rayservice.fleet import SERVE_PORT
from tests.integration.reconcilers.world import until
from tests.service_specs import application, serve_config

THEIRS = "demo-abcde"


@pytest.fixture
async def inherited(demo, world, fleet, operator):
    """A settled service as KubeRay leaves it, with no operator running."""
    await operator.stop()
    service = await demo.create()
    origin = {labels.ORIGINATED_FROM_NAME: "demo", labels.ORIGINATED_FROM_CRD: "RayService"}
    owned = {"labels": origin, "ownerReferences": [owner_reference(RAY_SERVICES, Meta.of(service))]}
    stamps = {labels.OPERATOR_VERSION: "v1.7.0", labels.PODS_HASH: "THEIRS", labels.WORKER_GROUPS: "0"}
    metadata = {"name": THEIRS, "annotations": stamps, **owned}
    await world.create(RAY_CLUSTERS, {"metadata": metadata, "spec": service["spec"]["rayClusterConfig"]})
    front = {
        "metadata": {**owned, "name": "demo-serve-svc", "labels": {**origin, labels.SERVE: "demo-serve"}},
        "spec": {
            "selector": {labels.CLUSTER: THEIRS, labels.SERVE: "true"},
            "ports": [{"name": "serve", "port": SERVE_PORT}],
        },
    }
    status = {"observedGeneration": 1, ACTIVE: {"rayClusterName": THEIRS}}
    await world.patch(RAY_SERVICES, "demo", {"status": status}, "status")
    fleet.prepare = lambda ray: ray.serve.accept(json.loads(serve_config()))
    return await world.create(SERVICES, front)


async def test_a_settled_service_keeps_its_cluster_and_address_and_gets_no_put(
    demo, world, operator, inherited
):
    # As a webhook's would, this edit makes the cluster differ from the service's spec.
    await world.set(RAY_CLUSTERS, THEIRS, "/spec/headGroupSpec/template/spec/priorityClassName", "")
    await world.set(RAY_CLUSTERS, THEIRS, "/spec/headGroupSpec/rayStartParams/num-cpus", "0")
    await operator.start()
    await demo.condition("Ready")
    await operator.settle()
    cluster = await world.get(RAY_CLUSTERS, THEIRS)
    assert cluster["metadata"]["annotations"][labels.OPERATOR_VERSION] == VERSION_STAMP
    assert (await demo.clusters(), (await demo.ray(THEIRS)).dashboard.count("PUT")) == ({THEIRS}, 0)
    assert (await demo.serves_from(THEIRS))["metadata"]["uid"] == inherited["metadata"]["uid"]

    await demo.deploy(application("broken:app"))
    await demo.condition("Degraded", reason="ApplicationRolledBack")


async def test_a_cluster_edit_made_during_the_switch_rolls_out(demo, operator, inherited):
    await demo.upgrade(serveConfigV2=serve_config(application("models:new")))
    await operator.start()
    await demo.serves_from(await demo.cluster(ACTIVE, other_than=THEIRS))
    assert (await demo.ray(THEIRS)).dashboard.count("PUT") == 0


async def test_a_serve_edit_made_during_the_switch_is_sent_in_place(demo, operator, inherited):
    await demo.deploy(application("models:new"))
    await operator.start()
    ray = await demo.ray(THEIRS)
    await until(lambda: "models:new" in str(ray.serve.config))
    assert await demo.clusters() == {THEIRS}


async def test_an_ignored_edit_of_the_serve_service_waits_for_the_next(demo, world, operator, inherited):
    await demo.set("/spec/serveService", {"metadata": {"name": "renamed"}})
    await world.patch(RAY_SERVICES, "demo", {"status": {"observedGeneration": 2}}, "status")
    await operator.start()
    await demo.says("Stalled", "a change to Service demo-serve-svc")
    assert await world.find(SERVICES, "renamed") is None

    await demo.deploy(application("models:new"))
    await demo.serves_from(THEIRS, "renamed")
    await demo.lacks("Stalled")
