"""The Redis cleanup, and the claim of embedded storage."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from raycontroller.api import labels
from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.objects import Meta, format_time, owner_reference
from raycontroller.kube.resources import JOBS, PERSISTENT_VOLUME_CLAIMS
from tests.integration.reconcilers.world import label
from tests.specs import head_group, ray_cluster, worker_group

JOB, CLAIM = "demo-redis-cleanup", "demo-gcs-pvc"
EMBEDDED = DEFAULT_GATES | {Gate.GCS_FAULT_TOLERANCE_EMBEDDED_STORAGE}


def redis(**options):
    return {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379", **options}}


def rocksdb(**storage):
    return {"gcsFaultToleranceOptions": {"backend": "rocksdb", "storage": storage}}


async def end_cleanup(demo, world, phase):
    await world.get(JOBS, JOB)
    await world.where(JOBS, JOB, lambda job: job["status"]["active"])
    (pod,) = [each for each in await demo.pods() if label(each, labels.NODE_TYPE) == labels.REDIS_CLEANUP]
    await world.set_pod_status(pod, phase=phase, startTime=format_time(datetime.now(UTC)))


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
async def test_redis_is_cleaned_once_the_head_is_gone_and_either_end_frees_the_cluster(
    demo, world, operator, phase
):
    head, _ = await demo.run(**redis())
    await world.hold(head)
    await world.delete(RAY_CLUSTERS, "demo")
    await demo.workers(0)
    await operator.settle()
    assert not await world.list(JOBS)

    await world.release(head)
    await end_cleanup(demo, world, phase)
    await world.gone(RAY_CLUSTERS, "demo")
    await world.gone(JOBS, JOB)


async def test_an_invalid_cluster_is_still_cleaned(demo, world):
    await demo.run(**redis())
    await demo.set("/spec/workerGroupSpecs/0", worker_group(minReplicas=2, maxReplicas=1))
    await world.delete(RAY_CLUSTERS, "demo")
    await end_cleanup(demo, world, "Succeeded")
    await world.gone(RAY_CLUSTERS, "demo")


async def test_a_malformed_cluster_disturbs_no_others_cleanup(demo, other, world):
    unchecked = replace(RAY_CLUSTERS, api_version="ray.io/v1alpha1")
    manifest = ray_cluster("other", head=head_group(container={"env": ["A=1"]}), **redis())
    await world.create(unchecked, manifest | {"apiVersion": unchecked.api_version})
    await other.condition("Stalled")
    await demo.run(**redis())
    await world.delete(RAY_CLUSTERS, "demo")
    await world.get(JOBS, JOB)


async def test_a_foreground_deletion_is_cleaned(demo, world, control_plane):
    await demo.run(**redis())
    control_plane.kubectl(
        "delete", "raycluster/demo", "-n", world.namespace, "--cascade=foreground", "--wait=false"
    )
    await end_cleanup(demo, world, "Succeeded")
    await world.gone(RAY_CLUSTERS, "demo")


async def test_an_orphaned_head_keeps_running_and_keeps_its_state(demo, world, control_plane):
    await demo.run(**redis())
    control_plane.kubectl(
        "delete", "raycluster/demo", "-n", world.namespace, "--cascade=orphan", "--wait=false"
    )
    await world.gone(RAY_CLUSTERS, "demo")
    await world.events("SkippedRedisCleanup")
    await demo.pods(2)


async def test_the_finalizer_goes_at_the_timeout_even_if_the_head_does_not(demo, world):
    head, _ = await demo.run(annotations={labels.FT_DELETION_TIMEOUT: "2"}, **redis())
    await world.hold(head)
    await world.delete(RAY_CLUSTERS, "demo")
    await world.gone(RAY_CLUSTERS, "demo")
    await world.events("ForceDeletedStuckCluster")
    await world.release(head)


async def test_the_finalizer_goes_when_cleanup_has_been_turned_off(demo, world, operator):
    await demo.run(**redis())
    await operator.start(enable_gcs_ft_redis_cleanup=False)
    await world.delete(RAY_CLUSTERS, "demo")
    await world.gone(RAY_CLUSTERS, "demo")


async def test_a_storage_namespace_is_erased_only_by_its_last_user(demo, other, world):
    await demo.run(**redis(externalStorageNamespace="shared"))
    await other.run(**redis(externalStorageNamespace="shared", redisAddress="redis.elsewhere:6379"))
    await world.delete(RAY_CLUSTERS, "other")
    await world.gone(RAY_CLUSTERS, "other")
    assert "/demo" in (await world.events("SkippedRedisCleanup"))[0]["note"]

    await world.delete(RAY_CLUSTERS, "demo")
    await world.get(JOBS, JOB)


async def test_no_head_starts_in_a_storage_namespace_that_is_being_erased(demo, other, world):
    await demo.run(**redis(externalStorageNamespace="shared"))
    await world.delete(RAY_CLUSTERS, "demo")
    await world.get(JOBS, JOB)
    await other.create(**redis(externalStorageNamespace="shared"))
    await other.condition("Ready", "False", "WaitingForRedisCleanup")
    assert not await other.pods()

    await end_cleanup(demo, world, "Succeeded")
    await other.head()


async def test_the_autoscalers_idle_finalizer_is_removed(demo, world):
    await demo.run()
    await demo.set("/metadata/finalizers", [labels.IDLE_TERMINATION_FINALIZER])
    await world.delete(RAY_CLUSTERS, "demo")
    await world.gone(RAY_CLUSTERS, "demo")
    await world.events("DeletedIdleCluster")


async def test_a_claim_follows_its_deletion_policy_and_is_adopted_again(demo, world, operator):
    await operator.start(gates=EMBEDDED)
    await demo.run(**rocksdb())
    claim = await world.where(
        PERSISTENT_VOLUME_CLAIMS, CLAIM, lambda found: found["metadata"]["ownerReferences"]
    )
    await demo.set("/spec/gcsFaultToleranceOptions/storage", {"deletionPolicy": "Retain"})
    await world.where(
        PERSISTENT_VOLUME_CLAIMS, CLAIM, lambda found: not found["metadata"].get("ownerReferences")
    )
    await world.delete(RAY_CLUSTERS, "demo")
    await demo.pods(0)

    await demo.run(**rocksdb(size="2Gi"))
    assert "another size" in (await demo.condition("Stalled", reason="FailedToCreatePVC"))["message"]
    adopted = await world.find(PERSISTENT_VOLUME_CLAIMS, CLAIM)
    assert adopted["metadata"]["uid"] == claim["metadata"]["uid"]
    assert adopted["metadata"]["ownerReferences"]


async def test_no_head_starts_on_someone_elses_claim(demo, other, world, operator):
    await operator.start(gates=EMBEDDED)
    owner = owner_reference(RAY_CLUSTERS, Meta.of(await other.create(suspend=True)))
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    theirs = {"metadata": {"name": CLAIM, "ownerReferences": [owner]}, "spec": spec}
    await world.create(PERSISTENT_VOLUME_CLAIMS, theirs)
    await demo.create(**rocksdb())
    await demo.condition("Ready", "False", "FailedToCreatePVC")
    assert not await demo.pods()

    await world.delete(PERSISTENT_VOLUME_CLAIMS, CLAIM)
    await demo.head()


async def test_a_missing_claim_of_the_users_is_named(demo, operator):
    await operator.start(gates=EMBEDDED)
    await demo.create(**rocksdb(claimName="mine"))
    assert "PVC mine" in (await demo.condition("Ready", "False", "FailedToCreatePVC"))["message"]
