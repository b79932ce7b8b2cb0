"""A RayJob's dealings with the gang scheduler."""

from raycontroller.api.rayjob import FINISHED, State
from raycontroller.api.resources import RAY_JOBS
from raycontroller.manifests.rayjob.children import job_gang
from raycontroller.manifests.scheduling.gang import Gang
from raycontroller.manifests.scheduling.scheduler import UNSUPPORTED, Scheduler
from raycontroller.reconcilers.caches import cluster_of, ray_pods
from raycontroller.reconcilers.gangs import Gangs
from raycontroller.reconcilers.rayjob.observed import IN_AN_ATTEMPT, Observed
from raycontroller.runtime.failures import Failure
from raycontroller.runtime.manager import Manager


def wanted_gang(seen: Observed) -> Gang | None:
    """None once the job has no claim to quota. A cluster that outlives its job keeps its own share."""
    if seen.cluster is None:
        is_coming = seen.state == State.INITIALIZING and not (seen.spec.cluster_selector or seen.invalid)
        return job_gang(seen.attempt, seen.settings) if is_coming else None
    facts = seen.cluster_facts
    if facts is None or facts.spec.suspended or seen.shares_cluster or seen.cluster.deleting:
        return None
    if seen.state in FINISHED or seen.invalid:
        return Gang(facts, seen.resource.meta)
    return job_gang(seen.attempt, seen.settings, facts) if seen.state in IN_AN_ATTEMPT else None


class JobGangs:
    def __init__(self, manager: Manager, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._gangs = Gangs(manager, scheduler, RAY_JOBS)
        self._pods_of = ray_pods(manager).store.index(cluster_of)
        self.watches = self._gangs.watches

    async def admit(self, seen: Observed) -> bool:
        """Whether the attempt may get its cluster and submitter. Raises Failure."""
        # An attempt from before the scheduler was chosen goes on.
        if not (seen.own_clusters or seen.job) and (refusal := self._scheduler.job_refusal(seen.spec)):
            raise Failure(UNSUPPORTED, "Validate", refusal)
        return await self.follow(seen)

    async def follow(self, seen: Observed) -> bool:
        """Whether the job's objects are in place. Raises Failure."""
        if not self._scheduler.groups_jobs:
            return True
        if gang := wanted_gang(seen):
            pods = self._pods_of[seen.cluster.key] if seen.cluster else ()
            return await self._gangs.provide(seen.resource, gang, pods)
        await self._gangs.release(seen.resource)
        return True
