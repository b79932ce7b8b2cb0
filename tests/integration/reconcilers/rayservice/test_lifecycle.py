"""Starting, staying quiet, invalid specs, suspending, timing out and deletion."""

import asyncio
import re

from structlog.testing import capture_logs

from raycontroller.api import labels
from raycontroller.api.raycluster import MULTI_KUEUE
from raycontroller.api.resources import RAY_CLUSTERS, RAY_SERVICES
from raycontroller.kube.resources import PODS, SERVICES
from raycontroller.manifests.metadata import VERSION_STAMP
from tests.fake_ray.dashboard import answer
from tests.integration.reconcilers.rayservice.conftest import ACTIVE, CLUSTER, PENDING
from tests.integration.reconcilers.world import HOLD, condition, label, name_of, names, until
from tests.service_specs import application
from tests.specs import ray_cluster


async def test_services_appear_once_the_first_cluster_serves(demo, world, fleet):
    fleet.prepare = lambda ray: setattr(ray.serve, "building", True)
    await demo.create(labels={"team": "a"}, annotations={"note": "b", labels.PROMOTE: "x"})
    name = await demo.cluster(PENDING)
    await demo.says("Ready", "application app is DEPLOYING")
    await demo.condition("Ready", "False", "Initializing")
    await demo.condition("UpgradeInProgress", "False", "Initializing")
    assert names(await world.list(SERVICES)) == {f"{name}-head-svc"}

    (await demo.ray(name)).serve.building = False
    await demo.condition("Ready", reason="NonZeroServeEndpoints")
    await demo.condition("UpgradeInProgress", "False", "NoPendingCluster")
    await demo.serves_from(name)
    await demo.serves_from(name, "demo-head-svc")
    service = await demo.get()
    status = service["status"]
    assert (status["serviceStatus"], status["numServeEndpoints"], status[PENDING]) == ("Running", 1, {})
    assert status[ACTIVE]["applicationStatuses"] == {
        "app": {"status": "RUNNING", "serveDeploymentStatuses": {"Model": {"status": "HEALTHY"}}}
    }
    assert status[ACTIVE]["rayClusterStatus"]["head"]["serviceName"] == f"{name}-head-svc"
    assert service["metadata"]["finalizers"] == [labels.RAY_SERVICE_FINALIZER]

    metadata = (await world.get(RAY_CLUSTERS, name))["metadata"]
    assert re.fullmatch(r"demo-\w{5}", name)
    assert metadata["labels"] == {
        "team": "a",
        labels.ORIGINATED_FROM_NAME: "demo",
        labels.ORIGINATED_FROM_CRD: "RayService",
    }
    assert {"note": "b", labels.OPERATOR_VERSION: VERSION_STAMP}.items() <= metadata["annotations"].items()
    assert labels.PROMOTE not in metadata["annotations"]
    for reason in ("CreatedRayCluster", "UpdatedServeApplications", "UpdatedHeadPodServeLabel"):
        assert (await world.events(reason))[0]["reportingController"] == "rayservice-controller"


async def test_a_settled_service_makes_no_noise_and_still_notices_ill_health(demo, operator):
    ray = await demo.ray(await demo.run())
    await operator.settle()
    writes, events = operator.writes, await demo.events()
    await operator.start()
    with capture_logs() as lines:
        polls = ray.dashboard.count("GET")
        await until(lambda: ray.dashboard.count("GET") > polls + 8)
    assert (operator.writes, await demo.events(), len(ray.serve.puts)) == (writes, events, 1)
    assert [line for line in lines if line["log_level"] != "debug" and "Starting" not in line["event"]] == []

    ray.serve.healthy = False
    assert (
        "health check failed" in (await demo.condition("Degraded", reason="ApplicationUnhealthy"))["message"]
    )
    assert (await demo.get())["status"][ACTIVE]["applicationStatuses"]["app"]["status"] == "UNHEALTHY"
    ray.serve.healthy = True
    await demo.lacks("Degraded")
    assert (len(ray.serve.puts), len(await demo.clusters())) == (1, 1)


async def test_the_head_takes_requests_only_while_its_proxy_is_healthy_and_not_excluded(demo, world):
    ray = await demo.ray(await demo.run())
    ray.serve.building = True
    await demo.condition("Ready", "False", "ZeroServeEndpoints")
    ray.serve.building = False
    await demo.condition("Ready")
    await demo.set("/spec/excludeHeadPodFromServeSvc", True)
    await demo.condition("Ready", "False", "ZeroServeEndpoints")
    assert [label(pod, labels.SERVE) for pod in await world.list(PODS)] == ["false"]


async def test_a_dashboard_that_wants_a_token_gets_the_cluster_s(demo, fleet):
    fleet.prepare = lambda ray: setattr(ray.dashboard, "token", "open-sesame")
    await demo.create()
    await demo.says("Ready", "the dashboard answered 403")
    cluster = await demo.cluster(PENDING)
    sent = next(
        headers for *_, headers in fleet.rays[cluster].dashboard.requests if "X-Ray-Authorization" in headers
    )
    fleet.rays[cluster].dashboard.token = sent["X-Ray-Authorization"].removeprefix("Bearer ")
    await demo.condition("Ready")


async def test_a_dead_dashboard_shows_in_the_status_and_leaves_the_service_ready(demo):
    ray = await demo.ray(await demo.run())
    ray.dashboard.fault = answer(503, "The GCS may be down")
    assert "GCS may be down" in (await demo.condition("Degraded", reason="DashboardUnavailable"))["message"]
    await demo.condition("Ready")
    assert "applicationStatuses" not in (await demo.get())["status"][ACTIVE]


async def test_an_invalid_spec_names_its_field_and_changes_nothing(demo, world, operator):
    name = await demo.run()
    await demo.set(f"{CLUSTER}/headGroupSpec/headService", {"metadata": {"name": "mine"}})
    await demo.deploy(application("models:other"))
    ready = await demo.condition("Ready", "False", "ValidationFailed")
    assert ready["message"].startswith("spec.rayClusterConfig.headGroupSpec.headService.metadata.name: ")
    await world.events("InvalidRayServiceSpec")
    await operator.settle()
    await demo.serves_from(name)
    assert (await demo.clusters(), len((await demo.ray(name)).serve.puts)) == ({name}, 1)

    await demo.set("/spec/suspend", True)
    await demo.condition("Suspended")


async def test_a_suspension_finishes_even_if_called_off_and_resuming_builds_anew(demo, world):
    name = await demo.run()
    await world.patch(RAY_CLUSTERS, name, {"metadata": {"finalizers": [HOLD]}})
    await demo.set("/spec/suspend", True)
    await demo.condition("Suspending", reason="SuspendInProgress")
    await demo.condition("Ready", "False", "SuspendInProgress")
    await world.gone(SERVICES, "demo-serve-svc")
    status = (await demo.get())["status"]
    assert (status[ACTIVE], status[PENDING], status.keys() & {"serviceStatus", "numServeEndpoints"}) == (
        {},
        {},
        set(),
    )

    await demo.set("/spec/suspend", False)
    await demo.condition("Suspending")
    assert await demo.clusters() == {name}
    await world.patch(RAY_CLUSTERS, name, {"metadata": {"finalizers": None}})
    await demo.condition("Suspended", "False", "RayServiceResumed")
    await demo.serves_from(await demo.cluster(ACTIVE, other_than=name))


async def test_a_service_created_suspended_creates_nothing_and_its_timeout_starts_on_resuming(
    demo, world, fleet
):
    fleet.start_pods(False)
    await demo.create(suspend=True, annotations={labels.INITIALIZING_TIMEOUT: "1h"})
    await demo.condition("Suspended", reason="SuspendComplete")
    assert (await demo.clusters(), await world.list(SERVICES)) == (set(), [])

    await world.patch(RAY_SERVICES, "demo", await backdated(demo, "Ready"), "status")
    await demo.set("/spec/suspend", False)
    ready = await demo.condition("Ready", "False", "Initializing")
    assert not ready["lastTransitionTime"].startswith("2001")


async def backdated(demo, type_):
    service = await demo.get()
    condition(service, type_)["lastTransitionTime"] = "2001-01-01T00:00:00Z"
    return {"status": {"conditions": service["status"]["conditions"]}}


async def test_a_timeout_is_final_until_a_suspension(demo, world, fleet, operator):
    fleet.start_pods(False)
    await demo.create(annotations={labels.INITIALIZING_TIMEOUT: "1"}, rayClusterDeletionDelaySeconds=0)
    ready = await demo.condition("Ready", "False", "InitializingTimeout")
    assert "RayService failed to become ready within the configured timeout" in ready["message"]
    await world.events("RayServiceInitializingTimeout")
    await world.events("DeletedRayCluster")

    await demo.annotate({labels.INITIALIZING_TIMEOUT: None})
    await demo.upgrade()
    await demo.condition("Ready", "False", "InitializingTimeout")
    await demo.condition("UpgradeInProgress", "Unknown", "NoActiveCluster")
    assert await demo.clusters() == set()

    fleet.start_pods(True)
    await demo.set("/spec/suspend", True)
    await demo.condition("Suspended")
    await demo.set("/spec/suspend", False)
    await demo.condition("Ready")


async def test_a_deleted_service_stays_until_its_clusters_are_gone(demo, world):
    name = await demo.run()
    await world.patch(RAY_CLUSTERS, name, {"metadata": {"finalizers": [HOLD]}})
    await world.delete(RAY_SERVICES, "demo")
    await world.where(RAY_CLUSTERS, name, lambda found: found["metadata"]["deletionTimestamp"])
    assert await world.find(RAY_SERVICES, "demo")
    await world.patch(RAY_CLUSTERS, name, {"metadata": {"finalizers": None}})
    await world.gone(RAY_SERVICES, "demo")


async def test_a_deleted_cluster_is_replaced_behind_the_same_address(demo, world):
    name = await demo.run()
    address = (await demo.serves_from(name))["spec"]["clusterIP"]
    await world.delete(RAY_CLUSTERS, name)
    replacement = await demo.cluster(ACTIVE, other_than=name)
    assert (await demo.serves_from(replacement))["spec"]["clusterIP"] == address


async def test_a_pending_cluster_that_vanishes_is_made_again(demo, world, fleet):
    fleet.start_pods(False)
    await demo.create()
    first = await world.get(RAY_CLUSTERS, await demo.cluster(PENDING))
    await world.delete(RAY_CLUSTERS, name_of(first))
    await world.where(
        RAY_CLUSTERS, name_of(first), lambda found: found["metadata"]["uid"] != first["metadata"]["uid"]
    )


async def test_a_status_that_names_someone_else_s_cluster_does_not_reach_it(demo, world, operator):
    await world.create(RAY_CLUSTERS, ray_cluster("demo-other", workers=[]))
    theirs = await demo.ray("demo-other")
    await operator.stop()
    await demo.create()
    named = {"rayClusterName": "demo-other"}
    await world.patch(RAY_SERVICES, "demo", {"status": {ACTIVE: named, PENDING: named}}, "status")
    await operator.start()
    await demo.serves_from(await demo.cluster(ACTIVE, other_than="demo-other"))
    assert theirs.dashboard.requests == []


async def test_a_service_of_another_manager_gets_no_write(demo, operator):
    await demo.create(managedBy=MULTI_KUEUE)
    await asyncio.sleep(0.3)
    assert operator.writes == 0
