"""What must happen between a RayCluster's deletion and its disappearance. The rest is garbage collection."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from raycontroller.api import labels
from raycontroller.kube.errors import Forbidden, blames_namespace_deletion
from raycontroller.kube.objects import key_of
from raycontroller.kube.resources import JOBS
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.storage import redis_cleanup_job
from raycontroller.reconcilers.caches import OF_A_CLUSTER, ray_clusters, ray_pods
from raycontroller.reconcilers.objects import Job, RayObject
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.reconcilers.raycluster.planning import plan_teardown
from raycontroller.reconcilers.raycluster.pod_writer import PodWriter
from raycontroller.reconcilers.raycluster.redis_cleanup import (
    cleanup_deadline,
    must_wait_for,
    storage_user,
)
from raycontroller.runtime.events import Recorder
from raycontroller.runtime.failures import Failure, attempt
from raycontroller.runtime.manager import Manager

FINALIZER = labels.REDIS_CLEANUP_FINALIZER

# Until it removes these, the garbage collector would delete the Job, or has yet to set the Pods free.
_COLLECTOR_FINALIZERS = {"foregroundDeletion", "orphan"}


class Deletion:
    def __init__(
        self, manager: Manager, recorder: Recorder, read: Callable[[RayObject], Cluster | None]
    ) -> None:
        """`read` gives what can be made of a resource's spec, even of an invalid one."""
        self.jobs = manager.collection(JOBS, Job, OF_A_CLUSTER, needs=None)
        self._clusters = ray_clusters(manager)
        self._erasing = self._clusters.store.index(lambda each: _is_erasing(each) or None)
        self._heads = ray_pods(manager).store.index(lambda pod: pod.is_head or None)
        self._recorder = recorder
        self._read = read

    async def prepare(self, resource: RayObject, cluster: Cluster) -> RayObject:
        """Stores the finalizer before a head can write to Redis."""
        if cluster.uses_redis and cluster.settings.enable_gcs_ft_redis_cleanup:
            return await self._clusters.set_finalizer(resource, FINALIZER, present=True)
        return resource

    def eraser_of(self, cluster: Cluster) -> RayObject | None:
        """A deleted cluster whose cleanup could still erase what a new head of `cluster` stores."""
        for resource in self._erasing[True]:
            deleted = self._read(resource)
            if deleted and must_wait_for(cluster, deleted, datetime.now(UTC)):
                return resource
        return None

    async def finish(self, observed: Observed, writer: PodWriter) -> float | None:
        """Removes our finalizers, or returns the most seconds until it will."""
        resource = observed.resource
        if labels.IDLE_TERMINATION_FINALIZER in resource.meta.finalizers:
            resource = await self._clusters.set_finalizer(
                resource, labels.IDLE_TERMINATION_FINALIZER, present=False
            )
            self._recorder.normal(
                resource, "DeletedIdleCluster", "Delete", "The autoscaler deleted the idle cluster"
            )
        if FINALIZER not in resource.meta.finalizers:
            return None

        remaining = (cleanup_deadline(resource) - observed.now).total_seconds()
        if remaining <= 0:
            self._warn(resource, "ForceDeletedStuckCluster", "the cleanup did not end in time")
        else:
            try:
                if not await self._clean_up(observed, writer):
                    return remaining
            except Failure as failure:
                writer.failures.append(failure)
                return remaining
        await self._clusters.set_finalizer(resource, FINALIZER, present=False)
        return None

    async def _clean_up(self, observed: Observed, writer: PodWriter) -> bool:
        """Whether there is nothing more to wait for."""
        resource, cluster = observed.resource, self._read(observed.resource)
        wanted = cluster and redis_cleanup_job(cluster)
        if not (cluster and wanted):
            return True
        if _COLLECTOR_FINALIZERS.intersection(resource.meta.finalizers):
            return False
        await writer.carry_out([plan_teardown(observed, "the cluster was deleted")])
        if observed.heads:
            return False
        await writer.pods.confirm_none_is_coming(resource.key)

        key = key_of(wanted)
        with attempt("Create", "RedisCleanupJob", key.name):
            await self.jobs.sync()
            job = self.jobs.get(key)
            if job and resource.controls(job):
                if job.succeeded is False:
                    self._warn(resource, "FailedRedisCleanupJob", f"Job {job.name} failed")
                return job.succeeded is not None
            if user := storage_user(cluster, self._all_clusters(), self._heads[True]):
                note = f"Left the storage namespace in Redis, since {user} may use it too"
                self._recorder.normal(resource, "SkippedRedisCleanup", "Cleanup", note)
                return True
            try:
                await self.jobs.create(wanted)
            except Forbidden as error:
                # No Job can ever start in a namespace that is being deleted.
                if not blames_namespace_deletion(str(error)):
                    raise
                self._warn(resource, "FailedRedisCleanupJob", "the namespace is being deleted")
                return True
        self._recorder.normal(resource, "CreatedRedisCleanupJob", "Create", f"Created Job {key.name}")
        return False

    def _all_clusters(self) -> Iterator[Cluster]:
        return filter(None, map(self._read, self._clusters.store))

    def _warn(self, resource: RayObject, reason: str, why: str) -> None:
        self._recorder.warning(resource, reason, "Cleanup", f"The cluster's keys may remain in Redis: {why}")


def _is_erasing(resource: RayObject) -> bool:
    return resource.deleting and FINALIZER in resource.meta.finalizers
