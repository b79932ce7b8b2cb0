"""Suspending, pausing, invalid specs and upgrade strategies."""

from datetime import timedelta
from functools import partial

import pytest

from raycontroller.api import labels
from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.resources import EVENTS, PODS, SERVICES
from raycontroller.reconcilers.raycluster import observed
from tests.integration.reconcilers.world import name_of, names, until
from tests.specs import worker_group

IMAGE = "template/spec/containers/0/image"


def rolling(unavailable, surge):
    return {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": unavailable, "maxSurge": surge}}


def with_new_image(pods):
    return [pod for pod in pods if pod["spec"]["containers"][0]["image"] == "new"]


@pytest.mark.parametrize("field", ["suspend", "idleSuspend"])
async def test_a_suspension_keeps_the_state_ready_until_the_pods_are_gone(demo, world, field):
    head, _ = await demo.run()
    await world.hold(head)
    await demo.set(f"/spec/{field}", True)
    await demo.condition("RayClusterSuspending")
    await demo.workers(0)
    await demo.status(state="ready")

    await world.release(head)
    await demo.condition("RayClusterSuspended")
    await demo.condition("RayClusterProvisioned", "False")
    await demo.status(state="suspended", desiredWorkerReplicas=1)
    assert await world.find(SERVICES, "demo-head-svc")

    await world.patch(RAY_CLUSTERS, "demo", {"spec": {field: None}})
    await world.start(*await demo.pods(2))
    await demo.status(state="ready")


async def test_a_suspension_finishes_even_if_it_is_called_off(demo, world, operator):
    head, _ = await demo.run()
    await world.hold(head)
    await demo.set("/spec/suspend", True)
    await demo.workers(0)
    await demo.set("/spec/suspend", False)
    await demo.condition("RayClusterSuspending")
    await operator.settle()
    assert not await demo.workers()

    await world.release(head)
    await demo.pods(2, other_than=[head])


async def test_a_stuck_worker_holds_up_a_suspension_but_not_the_way_back(demo, world, monkeypatch):
    monkeypatch.setattr(observed, "STUCK_AFTER", timedelta())
    _, stuck = await demo.run()
    await world.hold(stuck)
    await demo.set("/spec/suspend", True)
    await demo.condition("Ready", "False", "PodStuck")

    await demo.set("/spec/suspend", False)
    await world.start(*(pod for pod in await demo.pods(3) if name_of(pod) != name_of(stuck)))
    await demo.condition("RayClusterProvisioned")
    await world.release(stuck)


async def test_a_cluster_created_suspended_gets_its_service_and_no_pod(demo, world):
    await demo.create(suspend=True)
    await demo.condition("RayClusterSuspended")
    assert await world.find(SERVICES, "demo-head-svc")
    assert not await demo.pods()


async def test_without_the_gate_there_are_no_conditions_and_suspend_still_works(demo, world, operator):
    await operator.start(gates=DEFAULT_GATES - {Gate.RAY_CLUSTER_STATUS_CONDITIONS})
    await demo.create()
    await world.start(*await demo.pods(2))
    await demo.status(state="ready", conditions=None)
    await demo.set("/spec/suspend", True)
    await demo.status(state="suspended", conditions=None)


async def test_an_invalid_edit_is_named_and_touches_no_pod_but_suspend_and_deletion_work(
    demo, world, operator
):
    pods = await demo.run()
    await demo.set("/spec/workerGroupSpecs/0", worker_group(replicas=3, minReplicas=5, maxReplicas=2))
    stalled = await demo.condition("Stalled", reason="InvalidRayClusterSpec")
    assert stalled["message"].startswith("spec.workerGroupSpecs[0].minReplicas: ")
    await demo.condition("Ready", "False", "InvalidRayClusterSpec")
    await world.events("InvalidRayClusterSpec")
    await operator.settle()
    assert names(await demo.pods()) == names(pods)

    await demo.set("/spec/suspend", True)
    await demo.condition("RayClusterSuspended")
    await demo.status(head={"serviceName": "demo-head-svc"})
    await world.delete(RAY_CLUSTERS, "demo")
    await world.gone(SERVICES, "demo-head-svc")


@pytest.mark.parametrize(
    "group",
    [
        worker_group(container={"resources": {"limits": {"cpu": "1e30"}}}),
        worker_group(numOfHosts=2_000_000_000),
        {"groupName": "workers", "template": {}},
    ],
)
async def test_a_spec_that_only_the_schema_accepts_gets_a_condition(demo, group):
    await demo.create(workers=[group])
    assert "spec.workerGroupSpecs[0]" in (await demo.condition("Stalled"))["message"]


async def test_a_paused_cluster_gets_no_write(demo, world, operator):
    _, worker = await demo.run()
    await world.patch(RAY_CLUSTERS, "demo", {"metadata": {"annotations": {labels.PAUSED: "true"}}})
    await operator.settle()
    before = operator.writes
    await world.delete(PODS, name_of(worker))
    await demo.set_group("replicas", 3)
    await operator.settle()
    assert operator.writes == before

    await world.patch(RAY_CLUSTERS, "demo", {"metadata": {"annotations": {labels.PAUSED: None}}})
    await demo.workers(3)


async def test_a_cluster_of_multikueue_is_ignored(demo, world, operator):
    await demo.create(managedBy="kueue.x-k8s.io/multikueue")
    await operator.settle()
    assert operator.writes == 0
    assert not await world.list(EVENTS)


async def test_by_default_an_edit_restarts_nothing_and_is_counted(demo, operator):
    pods = await demo.run(workers=[worker_group(replicas=2)])
    await demo.set_group(IMAGE, "new")
    await demo.status(outdatedPods=2)
    await operator.settle()
    assert names(await demo.pods()) == names(pods)


@pytest.mark.parametrize("strategy", ["Recreate", "RollingUpdate"])
async def test_scaling_appending_suspending_and_kueues_edits_restart_no_other_pod(demo, operator, strategy):
    await demo.run(workers=[worker_group(), worker_group("extra")], upgradeStrategy={"type": strategy})
    kept = [await demo.head(), *await demo.workers()]
    await demo.set_group("template/spec/tolerations", [{"key": "spot", "operator": "Exists"}])
    await demo.set_group("template/spec/schedulingGates", [{"name": "example.com/gate"}])
    await demo.set_group("replicas", 2)
    await demo.set_group("suspend", True, index=1)
    await demo.set("/spec/workerGroupSpecs/-", worker_group("appended"))
    await demo.pods(1, group="appended")
    await demo.pods(0, group="extra")
    await operator.settle()
    assert names(kept) < names(await demo.pods(4))
    await demo.status(outdatedPods=None)


async def test_recreate_replaces_every_pod_and_never_mixes_templates(demo, world, operator):
    head, worker = await demo.run(upgradeStrategy={"type": "Recreate"})
    await world.hold(worker)
    await demo.set_group(IMAGE, "new")
    await world.gone(PODS, name_of(head))
    await operator.settle()
    assert names(await demo.pods()) == names([worker])

    await world.release(worker)
    new_head, _ = await demo.pods(2, other_than=[head, worker])
    hashes = {pod["metadata"]["annotations"][labels.RECREATE_HASH] for pod in (head, new_head)}
    assert len(hashes) == 2


@pytest.mark.parametrize(
    ("strategy", "spec", "step"),
    [
        (rolling(0, 1), {}, (3, 1)),
        (rolling(1, 0), {}, (2, 1)),
        (rolling(1, 1), {"enableInTreeAutoscaling": True}, (2, 1)),
    ],
)
async def test_a_rolling_update_waits_for_each_new_pod(demo, world, operator, strategy, spec, step):
    await demo.run(
        workers=[worker_group(replicas=3), worker_group("extra")], upgradeStrategy=strategy, **spec
    )
    untouched = [await demo.head(), *await demo.pods(group="extra")]
    await demo.set_group(IMAGE, "new")
    await demo.status(outdatedPods=step[0])
    await operator.settle()
    workers = await demo.workers()
    assert (len(workers) - len(with_new_image(workers)), len(with_new_image(workers))) == step

    async def new_pods(at_least):
        pods = with_new_image(await demo.workers())
        return len(pods) >= at_least and pods

    for count in (1, 2, 3):
        await world.start(*await until(partial(new_pods, count)))
    await demo.status(outdatedPods=None, readyWorkerReplicas=4)
    assert names(untouched) < names(await demo.pods(5))
    assert (await demo.get())["metadata"]["generation"] == 2
