"""Edits of the cluster: in place, and by a new cluster."""

import pytest

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_SERVICES
from raycontroller.kube.resources import PODS, SERVICES
from tests.fake_ray.dashboard import hang
from tests.integration.reconcilers.rayservice.conftest import ACTIVE, CLUSTER, PENDING, head
from tests.integration.reconcilers.rayservice.fleet import SERVE_PORT
from tests.integration.reconcilers.world import name_of, names, until
from tests.service_specs import application, autoscaled, serve_config
from tests.specs import env, worker_group

NEW_CONFIG = serve_config(application("models:new"))


def slow(ray):
    ray.serve.building = True


async def test_traffic_moves_once_the_new_cluster_serves_and_its_config_never_reaches_the_old(
    demo, fleet, operator
):
    old = await demo.run(rayClusterDeletionDelaySeconds=0)
    address = (await demo.serves_from(old))["spec"]["clusterIP"]
    fleet.prepare = slow
    await demo.upgrade(serveConfigV2=NEW_CONFIG, serveService={"metadata": {"labels": {"for": "new"}}})
    new = await demo.cluster(PENDING)
    await demo.says("UpgradeInProgress", "application app is DEPLOYING")
    await operator.start()
    fleet.rays[old].dashboard.restart()
    await until(lambda: len(fleet.rays[old].serve.puts) == 2)
    await demo.condition("UpgradeInProgress", reason="BothActivePendingClustersExist")
    assert "for" not in (await demo.serves_from(old))["metadata"]["labels"]

    fleet.rays[new].serve.building = False
    await demo.condition("UpgradeInProgress", "False")
    switched = await demo.serves_from(new)
    assert (switched["spec"]["clusterIP"], switched["metadata"]["labels"]["for"]) == (address, "new")
    await demo.serves_from(new, "demo-head-svc")
    await demo.world.gone(RAY_CLUSTERS, old)
    assert "models:new" not in str(fleet.rays[old].serve.puts)
    assert len(fleet.rays[new].serve.puts) == 1


async def test_a_revert_drops_the_pending_cluster_and_a_third_spec_replaces_it(demo, fleet, operator):
    old = await demo.run(rayClusterDeletionDelaySeconds=0)
    fleet.prepare = slow
    await demo.upgrade("2.61.1")
    second = await demo.cluster(PENDING)
    await demo.upgrade("2.61.2")
    await demo.cluster(PENDING, other_than=second)
    await demo.upgrade("2.61.0")
    await demo.condition("UpgradeInProgress", "False", "NoPendingCluster")
    await operator.settle()
    assert await demo.clusters() == {old}
    assert len(await demo.world.events("CreatedRayCluster")) <= 3


@pytest.mark.parametrize("fault", ["dashboard", "head"])
async def test_a_broken_old_cluster_does_not_block_the_upgrade_that_mends_it(demo, world, fleet, fault):
    old = await demo.run(rayClusterDeletionDelaySeconds=0)
    if fault == "head":
        await world.hold(*(heads := await world.list(PODS)))
        await world.delete(PODS, name_of(heads[0]))
        await demo.condition("Degraded", reason="HeadUnavailable")
    else:
        await fleet.rays[old].dashboard.__aexit__()
        await demo.condition("Degraded", reason="DashboardUnavailable")
    await demo.upgrade()
    await demo.serves_from(await demo.cluster(ACTIVE, other_than=old))
    await demo.lacks("Degraded")
    await world.gone(RAY_CLUSTERS, old)


async def test_a_cluster_that_only_read_another_s_state_gets_no_traffic(demo, world, fleet):
    annotations = {labels.FT_ENABLED: "true", labels.EXTERNAL_STORAGE_NAMESPACE: "models"}
    old = await demo.run(annotations=annotations, cluster={"head": head(env(RAY_REDIS_ADDRESS="redis:6379"))})

    def read_the_old_state(ray):
        ray.serve.accept(fleet.rays[old].serve.config)
        ray.serve.host = fleet.rays[old].serve.host

    fleet.prepare = read_the_old_state
    await demo.upgrade()
    await demo.says("UpgradeInProgress", "has replicas outside the cluster's own Pods")
    await demo.serves_from(old)
    new = await demo.cluster(PENDING)
    variables = [pod["spec"]["containers"][0]["env"] for pod in await world.list(PODS)]
    used = {
        each["value"] for one in variables for each in one if each["name"] == "RAY_external_storage_namespace"
    }
    assert used == {"models", f"models-{new}"}

    fleet.rays[new].serve.host = fleet.rays[new].dashboard.ip
    await demo.serves_from(new)
    await demo.annotate({"note": "in place"})
    edited = await world.where(RAY_CLUSTERS, new, lambda found: found["metadata"]["annotations"]["note"])
    assert edited["metadata"]["annotations"][labels.EXTERNAL_STORAGE_NAMESPACE] == f"models-{new}"


async def test_the_new_cluster_is_warmed_once_and_for_a_limited_time(demo, fleet, operator):
    old = await demo.run(serveConfigV2=serve_config(application(deployments=autoscaled())))
    fleet.rays[old].serve.autoscaled = 7
    polls = fleet.rays[old].dashboard.count("GET")
    await until(lambda: fleet.rays[old].dashboard.count("GET") > polls + 1)
    fleet.prepare = lambda ray: setattr(ray.serve, "room", 2)
    await demo.upgrade(serveConfigV2=serve_config(application(deployments=autoscaled(most=5))))
    await demo.says("UpgradeInProgress", "warming up")
    new = await demo.cluster(PENDING)
    fleet.rays[old].serve.autoscaled = 3
    await operator.start()
    await operator.settle()
    await demo.serves_from(old)

    await demo.set("/spec/upgradeStrategy", {"warmupTimeoutSeconds": 1})
    await demo.serves_from(new)
    await operator.settle()
    (put,) = fleet.rays[new].serve.puts
    assert put["applications"][0]["deployments"] == autoscaled(most=5, initial_replicas=5)


async def test_the_old_cluster_outlasts_its_delay_only_while_it_has_requests(demo, world, fleet, operator):
    old = await demo.run(rayClusterDeletionDelaySeconds=3600)
    await demo.upgrade()
    retired = await world.where(
        RAY_CLUSTERS, old, lambda found: found["metadata"]["annotations"][labels.RETIRED_AT]
    )
    await operator.start()
    await operator.settle()
    assert (await world.find(RAY_CLUSTERS, old))["metadata"]["annotations"] == retired["metadata"][
        "annotations"
    ]

    fleet.rays[old].serve.in_flight = 2
    await demo.set("/spec/rayClusterDeletionDelaySeconds", 0)
    await demo.condition("Ready")
    await operator.settle()
    assert old in await demo.clusters()
    fleet.rays[old].serve.in_flight = 0
    await world.gone(RAY_CLUSTERS, old)


async def test_the_old_cluster_stays_while_the_service_cannot_be_switched(demo, operator):
    old = await demo.run(rayClusterDeletionDelaySeconds=0)
    await demo.upgrade(serveService={"spec": {"sessionAffinity": "Sticky"}})
    assert "sessionAffinity" in (await demo.condition("Stalled", reason="FailedToUpdateService"))["message"]
    await demo.serves_from(old)
    assert labels.RETIRED_AT not in (await demo.world.get(RAY_CLUSTERS, old))["metadata"]["annotations"]
    await demo.set("/spec/serveService", {})
    await demo.world.gone(RAY_CLUSTERS, old)


async def test_edits_that_need_no_new_pod_apply_in_place_and_keep_the_autoscaler_s_choice(demo, world):
    group = worker_group(replicas=0, maxReplicas=5)
    name = await demo.run(labels={"old": "1"}, cluster={"workers": [group], "enableInTreeAutoscaling": True})
    await world.set(RAY_CLUSTERS, name, "/spec/workerGroupSpecs/0/replicas", 3)
    await until(lambda: count(world, PODS, 4))
    pods = names(await world.list(PODS))

    toleration = {"key": "gpu", "operator": "Exists"}
    edited = worker_group(replicas=0, maxReplicas=9, pod={"tolerations": [toleration]})
    template = {"metadata": {"annotations": {"a": "b"}}, "spec": {"ports": [{"name": "serve", "port": 80}]}}
    groups = {"workerGroupSpecs": [edited, worker_group("more", replicas=0)]}
    patch = {
        "metadata": {"labels": {"old": None}},
        "spec": {"rayClusterConfig": groups, "serveService": template},
    }
    await world.patch(RAY_SERVICES, "demo", patch)
    cluster = await world.where(RAY_CLUSTERS, name, lambda found: len(found["spec"]["workerGroupSpecs"]) == 2)
    first = cluster["spec"]["workerGroupSpecs"][0]
    assert (first["replicas"], first["maxReplicas"], first["template"]["spec"]["tolerations"]) == (
        3,
        9,
        [toleration],
    )
    tolerant = [pod for pod in await world.list(PODS) if toleration in pod["spec"].get("tolerations", ())]
    assert len(tolerant) == 3
    assert "old" not in cluster["metadata"]["labels"]
    service = await world.where(
        SERVICES, "demo-serve-svc", lambda found: found["metadata"]["annotations"]["a"]
    )
    assert [port["port"] for port in service["spec"]["ports"]] == [80]

    await demo.set(f"{CLUSTER}/headGroupSpec/headService", {"metadata": {"annotations": {"c": "d"}}})
    await world.where(SERVICES, "demo-head-svc", lambda found: found["metadata"]["annotations"]["c"])
    assert (await demo.clusters(), names(await world.list(PODS))) == ({name}, pods)


async def count(world, resource, wanted):
    return len(await world.list(resource)) == wanted


async def test_under_none_the_pods_stay_the_status_says_so_and_serve_edits_apply(demo, fleet):
    name = await demo.run(upgradeStrategy={"type": "None"})
    await demo.upgrade(serveConfigV2=NEW_CONFIG)
    await demo.condition("Stalled", reason="UpgradeDisabled")
    await until(lambda: "models:new" in str(fleet.rays[name].serve.config))
    assert await demo.clusters() == {name}


async def test_a_cluster_that_misses_its_deadline_is_dropped_until_the_next_edit(
    demo, world, fleet, operator
):
    old = await demo.run(rayClusterDeletionDelaySeconds=0)
    await demo.upgrade(serveConfigV2=serve_config(application("broken:app")), progressDeadlineSeconds=2)
    stalled = await demo.condition("Stalled", reason="ProgressDeadlineExceeded")
    assert "application app is DEPLOY_FAILED" in stalled["message"]
    assert "No module named 'broken'" in stalled["message"]
    assert "No module" not in str(await world.events("ProgressDeadlineExceeded"))
    await world.events("DeletedRayCluster")
    await operator.start()
    await operator.settle()
    await demo.condition("Ready")
    assert (await demo.clusters(), len(fleet.rays[old].serve.puts)) == ({old}, 1)

    await demo.upgrade(serveConfigV2=NEW_CONFIG, progressDeadlineSeconds=600)
    await demo.cluster(ACTIVE, other_than=old)
    await demo.lacks("Stalled")


async def test_a_held_cluster_waits_behind_a_preview_until_it_is_named(demo, world, operator):
    old = await demo.run(upgradeStrategy={"promotion": "Manual"})
    await demo.upgrade("2.61.1")
    await demo.condition("AwaitingPromotion")
    aborted = await demo.cluster(PENDING)
    preview = await demo.serves_from(aborted, "demo-preview-svc")
    assert [port["port"] for port in preview["spec"]["ports"]] == [SERVE_PORT]
    await operator.settle()
    writes = operator.writes
    await operator.start()
    await operator.settle()
    assert operator.writes == writes

    await demo.annotate({labels.ABORT: aborted})
    await demo.condition("Stalled", reason="UpgradeAborted")
    await world.gone(SERVICES, "demo-preview-svc")
    await demo.annotate({labels.PROMOTE: aborted})
    await demo.upgrade("2.61.2")
    await demo.condition("AwaitingPromotion")
    await demo.serves_from(old)

    new = await demo.cluster(PENDING)
    await demo.annotate({labels.PROMOTE: new})
    await demo.serves_from(new)
    await world.gone(SERVICES, "demo-preview-svc")


async def test_a_hanging_dashboard_holds_up_no_other_work(demo, fleet):
    fleet.rays[name := await demo.run()].dashboard.fault = hang
    await demo.set("/spec/serveService", {"metadata": {"name": "front"}})
    await demo.serves_from(name, "front")
    await demo.world.gone(SERVICES, "demo-serve-svc")


async def test_the_serve_service_stays_while_its_new_name_is_refused(demo, world):
    name = await demo.run()
    await demo.set("/spec/serveService", {"metadata": {"name": "Not_A_Name"}})
    await demo.condition("Stalled", reason="FailedToCreateService")
    assert await world.find(SERVICES, "demo-serve-svc")
    await demo.set("/spec/serveService", {"metadata": {"name": "front"}})
    await demo.serves_from(name, "front")
    await world.gone(SERVICES, "demo-serve-svc")
