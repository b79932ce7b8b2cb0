"""Creating, scaling and replacing Pods, and what the status says of them."""

from datetime import timedelta

import pytest

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.resources import PODS, SECRETS, SERVICES, Resource
from raycontroller.reconcilers.raycluster import history, observed
from tests.integration.reconcilers.world import condition, label, name_of, names, until
from tests.specs import head_group, worker_group

QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")


async def limit_pods(world, count):
    await world.create(QUOTAS, {"metadata": {"name": "pods"}, "spec": {"hard": {"pods": str(count)}}})
    await world.where(QUOTAS, "pods", lambda quota: quota["status"]["used"])


def stranger(name, node_type, group):
    own_labels = {labels.CLUSTER: "demo", labels.NODE_TYPE: node_type, labels.GROUP: group}
    spec = {"containers": [{"name": "main", "image": "other"}]}
    return {"metadata": {"name": name, "labels": own_labels}, "spec": spec}


async def test_a_cluster_gets_its_children_and_a_full_status(demo, world):
    resources = {"resources": {"limits": {"cpu": "500m", "memory": "1Gi", "nvidia.com/gpu": "1"}}}
    await demo.run(workers=[worker_group(replicas=3, minReplicas=1, maxReplicas=5, container=resources)])

    status, head = (await demo.get())["status"], await demo.head()
    assert {each["type"]: (each["status"], each["reason"]) for each in status.pop("conditions")} == {
        "Ready": ("True", "PodsReady"),
        "HeadPodReady": ("True", "HeadPodRunningAndReady"),
        "RayClusterProvisioned": ("True", "AllPodRunningAndReadyFirstTime"),
        "RayClusterSuspending": ("False", "RayClusterSuspending"),
        "RayClusterSuspended": ("False", "RayClusterSuspended"),
    }
    assert status == {
        "state": "ready",
        "stateTransitionTimes": {"ready": status["stateTransitionTimes"]["ready"]},
        "lastUpdateTime": status["lastUpdateTime"],
        "observedGeneration": 1,
        "desiredWorkerReplicas": 3,
        "minWorkerReplicas": 1,
        "maxWorkerReplicas": 5,
        "availableWorkerReplicas": 3,
        "readyWorkerReplicas": 3,
        "desiredCPU": "1500m",
        "desiredMemory": "3Gi",
        "desiredGPU": "3",
        "desiredTPU": "0",
        "endpoints": {
            "client": "10001",
            "dashboard": "8265",
            "gcs-server": "6379",
            "metrics": "8080",
            "serve": "8000",
        },
        "head": {
            "podName": name_of(head),
            "podIP": "10.0.0.1",
            "serviceName": "demo-head-svc",
            "serviceIP": "10.0.0.1",
        },
    }
    assert (await world.get(SECRETS, "demo"))["data"]["auth_token"]
    (event,) = await world.events("CreatedWorkerPod")
    assert event["note"].startswith("Created 3 Pods (demo-workers-worker-")
    assert event["reportingController"] == "raycluster-controller"


async def test_a_settled_cluster_costs_no_write_even_after_a_restart(demo, operator):
    budget = {"podDisruptionBudget": {"maxUnavailable": 1}}
    await demo.run(
        annotations={labels.ENABLE_SERVE_SERVICE: "true"},
        head=head_group(enableIngress=True, serviceType="NodePort", **budget),
        workers=[worker_group(numOfHosts=2, **budget)],
        enableInTreeAutoscaling=True,
    )
    await operator.settle()
    before = operator.writes
    await operator.start()
    await operator.settle()
    assert operator.writes == before


async def test_deleting_a_cluster_leaves_nothing(demo, world):
    await demo.run()
    await world.delete(RAY_CLUSTERS, "demo")
    await demo.pods(0)
    await world.gone(SERVICES, "demo-head-svc")
    await world.gone(SECRETS, "demo")


async def test_scaling_keeps_indices_dense_and_removes_unready_pods_first(demo, world):
    await demo.run()
    await demo.set_group("replicas", 4)
    first, unready, third, fourth = await demo.workers(4)
    await world.start(third, fourth)
    await demo.status(readyWorkerReplicas=3)

    await demo.set_group("replicas", 2)
    assert names(await demo.workers(2)) == names([first, third])
    await demo.set_group("replicas", 3)
    assert [label(pod, labels.REPLICA_INDEX) for pod in await demo.workers(3, other_than=[unready])] == [
        "0",
        "1",
        "2",
    ]


async def test_a_large_group_gets_exactly_its_pods_over_several_passes(demo, operator):
    await demo.create(workers=[worker_group(replicas=300)])
    await demo.workers(300)
    await operator.settle()
    assert [int(label(pod, labels.REPLICA_INDEX)) for pod in await demo.workers()] == list(range(300))
    await demo.set_group("replicas", 0)
    await demo.workers(0)


async def test_a_terminating_worker_is_deleted_once_and_replaced_when_gone(demo, world, operator):
    await demo.run(workers=[worker_group(replicas=2)])
    workers = await demo.workers()
    await world.hold(*workers)
    await demo.set_group("replicas", 1)
    await demo.status(readyWorkerReplicas=1)
    await demo.set_group("replicas", 2)
    await demo.condition("Ready", "False", "PodTerminating")
    await operator.settle()
    assert ["deletionTimestamp" in pod["metadata"] for pod in await demo.workers()] == [False, True]

    await world.release(*workers)
    await demo.workers(2, other_than=workers[1:])


async def test_a_stuck_worker_is_replaced_but_a_stuck_head_is_waited_for(demo, world, monkeypatch):
    monkeypatch.setattr(observed, "STUCK_AFTER", timedelta(seconds=2))
    head, worker = await demo.run()
    await world.hold(head, worker)
    await world.delete(PODS, name_of(worker))
    await demo.workers(2)

    await world.delete(PODS, name_of(head))
    assert name_of(head) in (await demo.condition("Ready", "False", "HeadPodStuck"))["message"]
    assert name_of(await demo.head()) == name_of(head)
    await world.release(head, worker)
    await demo.head(other_than=[head])


async def test_dead_pods_are_replaced(demo, world):
    pods = await demo.run()
    for pod in pods:
        await world.crash(pod)
    await demo.pods(2, other_than=pods)
    assert "it is dead" in (await world.events("DeletedHeadPod"))[0]["note"]
    await demo.condition("RayClusterProvisioned")
    await demo.condition("Ready", "False")


async def test_a_second_crash_waits_but_an_eviction_does_not(demo, world, operator, monkeypatch):
    monkeypatch.setattr(history, "FIRST_BACKOFF", 200)
    _, first = await demo.run()
    await world.crash(first)
    (second,) = await demo.workers(1, other_than=[first])
    await world.crash(second, reason="Evicted")
    (third,) = await demo.workers(1, other_than=[second])
    await world.crash(third, exit_code=137)

    ready = await demo.condition("Ready", "False", "ContainerCrashed")
    assert ready["message"] == f"Pod {name_of(third)}: container ray-worker exited with code 137 (Error)"
    await operator.settle()
    assert names(await demo.workers()) == names([third])


async def test_a_crashed_pod_is_replaced_when_its_backoff_ends(demo, world, monkeypatch):
    monkeypatch.setattr(history, "FIRST_BACKOFF", 2)
    _, worker = await demo.run()
    for _ in range(2):
        await world.crash(worker)
        (worker,) = await demo.workers(1, other_than=[worker])


async def test_ready_turns_false_and_names_the_pod_and_cause(demo, world):
    head, worker = await demo.run()
    unplaced = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no GPU"}
    await world.set_pod_status(worker, phase="Pending", conditions=[unplaced])
    assert (await demo.condition("Ready", "False", "Unschedulable"))[
        "message"
    ] == f"Pod {name_of(worker)}: no GPU"

    await world.set_container(head, {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}})
    ready = await demo.condition("Ready", "False", "ImagePullBackOff")
    assert ready["message"] == f"Pod {name_of(head)}: container ray-head: no such image"
    assert (await demo.condition("HeadPodReady", "False", "ImagePullBackOff"))["message"].endswith(
        "no such image"
    )
    await demo.status(state="ready")


async def test_a_full_quota_is_reported_and_retried(demo, world):
    await limit_pods(world, 0)
    await demo.create()
    failure = await demo.condition("ReplicaFailure", reason="FailedCreateHeadPod")
    assert "forbidden: exceeded quota" in failure["message"]
    assert "exceeded quota" in (await demo.condition("Ready", "False"))["message"]
    await world.events("FailedToCreateHeadPod")

    await world.delete(QUOTAS, "pods")
    await demo.pods(2)
    await world.where(RAY_CLUSTERS, "demo", lambda found: not condition(found, "ReplicaFailure"))


async def test_two_billion_replicas_fill_the_quota_head_first_and_then_only_probe(demo, world, operator):
    await limit_pods(world, 5)
    await demo.create(workers=[worker_group(replicas=2_000_000_000)])
    await demo.condition("ReplicaFailure", reason="FailedCreateWorkerPod")
    await demo.head()
    await demo.workers(4)
    await demo.status(desiredWorkerReplicas=2_000_000_000)
    await operator.settle()
    assert operator.writes < 100


async def test_refused_groups_are_asked_for_a_few_at_a_time(demo, world, operator):
    await limit_pods(world, 5)
    await demo.create(workers=[worker_group(f"g{number}", replicas=2_000_000_000) for number in range(1000)])
    await demo.condition("ReplicaFailure", reason="FailedCreateWorkerPod")
    assert operator.writes < 2000, "a pass asked for some Pods of every group"


async def test_a_group_that_cannot_be_created_neither_blocks_nor_slows_another(demo, world):
    broken = worker_group("broken", pod={"serviceAccountName": "missing"})
    await demo.create(workers=[broken, worker_group(replicas=0)])
    assert "group broken" in (await demo.condition("ReplicaFailure"))["message"]
    await demo.set_group("replicas", 3, index=1)
    (event,) = await world.events("CreatedWorkerPod")
    assert event["note"].startswith("Created 3 Pods")


async def test_only_the_clusters_own_workers_are_ever_deleted(demo, other, world, operator):
    head, keep, named = await demo.run(workers=[worker_group(replicas=2)], enableInTreeAutoscaling=True)
    theirs = [*await other.run(), await world.create(PODS, stranger("stranger", "worker", "workers"))]
    victims = [*names([head, named, *theirs]), "unknown", "../secrets/demo"]
    await demo.set("/spec/workerGroupSpecs/0", worker_group(scaleStrategy={"workersToDelete": victims}))
    await world.gone(PODS, name_of(named))
    await operator.settle()
    assert names(await world.list(PODS)) == names([head, keep, *theirs])

    await demo.set("/spec/suspend", True)
    await demo.condition("RayClusterSuspended")
    assert names(await world.list(PODS)) == names(theirs)


async def test_no_head_starts_beside_someone_elses(demo, world):
    await world.create(PODS, stranger("old-head", "head", "headgroup"))
    await demo.create()
    assert "old-head" in (await demo.condition("Ready", "False", "ForeignHeadPod"))["message"]
    old = await demo.head()
    await world.delete(PODS, "old-head")
    await demo.head(other_than=[old])


@pytest.mark.parametrize(("random_delete", "left"), [(False, 2), (True, 1)])
async def test_surplus_is_left_to_the_autoscaler_unless_told_otherwise(demo, operator, random_delete, left):
    await operator.start(enable_random_pod_delete=random_delete)
    await demo.run(workers=[worker_group(replicas=2)], enableInTreeAutoscaling=True)
    await demo.set_group("replicas", 1)
    await demo.status(desiredWorkerReplicas=1)
    await operator.settle()
    assert len(await demo.workers()) == left


async def test_a_removed_groups_pods_are_deleted(demo):
    await demo.run(workers=[worker_group(), worker_group("extra")])
    kept = [await demo.head(), *await demo.workers()]
    await demo.set("/spec/workerGroupSpecs", [worker_group()])
    assert names(await demo.pods(2)) == names(kept)


async def test_a_provisioned_head_is_not_replaced_where_that_is_forbidden(demo, world, operator):
    head, worker = await demo.run(annotations={labels.DISABLE_HEAD_RESTART: "true"})
    await world.delete(PODS, name_of(head))
    await demo.condition("Ready", "False", "HeadPodNotFound")
    await operator.settle()
    assert names(await demo.pods()) == names([worker])


async def test_a_multi_host_replica_is_replaced_whole(demo, world):
    await demo.run(workers=[worker_group(replicas=2, numOfHosts=2)])
    before = await demo.workers()
    await world.delete(PODS, name_of(before[0]))

    after = await demo.workers(4, other_than=before[:2])
    assert names(after[2:]) == names(before[2:])
    assert {label(pod, labels.HOST_INDEX) for pod in after[:2]} == {"0", "1"}
    assert len({label(pod, labels.REPLICA_NAME) for pod in before + after}) == 3
    assert (await world.get(SERVICES, "demo-headless"))["spec"]["clusterIP"] == "None"


async def test_a_multi_host_replica_cut_short_by_a_quota_is_completed_not_churned(demo, world, operator):
    await limit_pods(world, 3)
    await demo.create(workers=[worker_group(numOfHosts=4)])
    begun = await demo.workers(2)
    await demo.condition("ReplicaFailure")
    await operator.settle()
    await world.delete(QUOTAS, "pods")

    whole = await demo.workers(4)
    assert names(begun) < names(whole)
    assert {label(pod, labels.HOST_INDEX) for pod in whole} == {"0", "1", "2", "3"}


async def test_a_quota_goes_to_whole_multi_host_replicas(demo, world):
    await limit_pods(world, 1 + 4)
    await demo.create(workers=[worker_group(replicas=6, numOfHosts=4)])

    async def one_is_whole():
        return len({label(pod, labels.REPLICA_NAME) for pod in await demo.workers(4)}) == 1

    await until(one_is_whole, timeout=40)


async def test_pods_that_kuberay_made_are_stamped_and_not_restarted(demo, world, operator):
    pods = await demo.run(upgradeStrategy={"type": "Recreate"})
    await operator.stop()
    as_kuberay = {
        "ray.io/template-hash": None,
        labels.OPERATOR_VERSION: "v1.7.0",
        labels.RECREATE_HASH: "ABC",
    }
    for pod in pods:
        await world.patch(PODS, name_of(pod), {"metadata": {"annotations": as_kuberay}})
    await operator.start()

    async def stamped():
        return all("ray.io/template-hash" in pod["metadata"]["annotations"] for pod in await demo.pods(2))

    await until(stamped)
    assert names(await demo.pods()) == names(pods)
    assert (await demo.head())["metadata"]["annotations"] == pods[0]["metadata"]["annotations"]
