"""One pass over a RayCronJob: observe, decide, act, report."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from raycontroller.api.resources import RAY_CRON_JOBS, RAY_JOBS
from raycontroller.api.validation import InvalidSpec
from raycontroller.api.validation.cronjob import CronJob, parse_cron_job
from raycontroller.kube.errors import AlreadyExists, Conflict
from raycontroller.kube.objects import Key, Manifest, format_time
from raycontroller.kube.rehearsal import Memo
from raycontroller.reconcilers.caches import cluster_of, cluster_of_job, ray_clusters, ray_pods
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.raycronjob.jobs import FINALIZER, cron_of, is_held, job_manifest, job_name
from raycontroller.reconcilers.raycronjob.planning import READY, Observed, Reason, plan_pruning, plan_tick
from raycontroller.reconcilers.raycronjob.status import cron_status
from raycontroller.runtime.conditions import Condition, find_condition
from raycontroller.runtime.failures import Failure, attempt
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.reconcile import Result, RetryError
from raycontroller.settings import Settings

RETRY_WITHIN = 15.0
"""No event tells us that a quota has room again."""
MAX_SLEEP = 300.0
"""Timers run on a clock that the time of day can drift from."""


@dataclass(slots=True)
class Notes:
    """Kept between passes, and lost without harm."""

    uid: str
    generation: int
    parsed: CronJob | InvalidSpec
    status: Manifest
    """As last reported. KubeRay's CRD stores only `lastScheduleTime`, so the rest would always be news."""
    started: datetime | None = None
    """The last tick, for as long as the status cannot be stored. Its job may be gone before that."""
    replaced: set[Key] = field(default_factory=set)
    """The clusters of the jobs that were deleted for the coming tick."""


class RayCronJobReconciler:
    def __init__(self, manager: Manager, settings: Settings) -> None:
        self.crons = manager.collection(RAY_CRON_JOBS, RayObject, needs=None)
        self.jobs = manager.collection(RAY_JOBS, RayObject, needs=["create", "patch", "delete"])
        self._jobs_of = self.jobs.store.index(cron_of)
        self._clusters, self._pods = ray_clusters(manager), ray_pods(manager)
        self._pods_of = self._pods.store.index(cluster_of)
        self._recorder = manager.recorder(RAY_CRON_JOBS)
        self._gates = settings.gates
        self._notes: Memo[Notes] = Memo()

    async def reconcile(self, key: Key) -> Result:
        if any(map(is_held, self._jobs_of[key])):
            # Until it is listed, a RayCronJob that has yet to store the tick would pass for deleted.
            await self.crons.sync()
        cron = self.crons.get(key)
        if cron is None or cron.deleting:
            self._notes.forget(key)
            await self._release(self._jobs_of[key])
            return Result()

        notes = self._recall(cron)
        if isinstance(notes.parsed, InvalidSpec):
            await self._report(cron, notes, Condition(READY, False, notes.parsed.reason, str(notes.parsed)))
            return Result()
        try:
            next_tick = await self._converge(cron, notes, notes.parsed)
        except Failure as failure:
            raise RetryError(failure.message, within=RETRY_WITHIN) from failure
        if next_tick is None:
            return Result()
        return Result(min(max((next_tick - datetime.now(UTC)).total_seconds(), 0), MAX_SLEEP))

    def _recall(self, cron: RayObject) -> Notes:
        known = self._notes.get(cron.key)
        if known and known.uid != cron.meta.uid:
            known = None
        if known and known.generation == cron.meta.generation:
            return known
        parsed: CronJob | InvalidSpec
        try:
            parsed = parse_cron_job(cron.manifest, self._gates)
        except InvalidSpec as invalid:
            parsed = invalid.with_traceback(None)
        known = known or Notes(cron.meta.uid, cron.meta.generation, parsed, cron.status)
        notes = self._notes[cron.key] = replace(known, generation=cron.meta.generation, parsed=parsed)
        return notes

    def _observe(self, cron: RayObject, notes: Notes) -> Observed:
        own = filter(cron.controls, self._jobs_of[cron.key])
        newest_first = sorted(own, key=lambda job: (job.meta.created, job.name), reverse=True)
        return Observed(cron, newest_first, datetime.now(UTC), notes.started)

    async def _converge(self, cron: RayObject, notes: Notes, parsed: CronJob) -> datetime | None:
        """Returns the next tick."""
        plan = plan_tick(parsed.spec, parsed.schedule, self._observe(cron, notes))
        ready, refusal = plan.ready, None
        notes.replaced.update(filter(None, map(cluster_of_job, plan.replace)))
        try:
            if plan.start:
                await self._confirm_no_pods(notes.replaced)
                notes.replaced.clear()
                await self._start(cron, plan.start)
                notes.started = plan.start
        except Failure as failure:
            ready, refusal = Condition(READY, False, failure.reason, failure.message), failure

        # The status goes first: it says that a replacement has begun, and outlasts the jobs that it counts.
        observed = await self._report(cron, notes, ready)
        await self._delete(cron, plan.replace, "a new tick replaces it", foreground=True)
        # Also after a refusal, since old jobs may be what fills the quota.
        await self._delete(cron, plan_pruning(parsed.spec, observed), "it is past the history limit")
        if refusal:
            raise refusal
        return plan.next_tick

    async def _confirm_no_pods(self, clusters: set[Key]) -> None:
        """A foreground deletion does not wait for Pods that are still being created."""
        for cluster in clusters:
            if self._clusters.get(cluster) is None:
                await self._pods.confirm_none_is_coming(cluster)
                if self._pods_of[cluster]:
                    raise Conflict(409, f"RayCluster {cluster} has left a Pod")

    async def _start(self, cron: RayObject, tick: datetime) -> None:
        """A name that is taken counts as the tick's job."""
        key = Key(cron.meta.namespace, job_name(cron, tick))
        if namesake := self.jobs.get(key):
            if not cron.controls(namesake):
                note = f"The tick of {format_time(tick)} is left to RayJob {key.name}, which is not ours"
                self._recorder.warning(cron, "ForeignRayJob", "Create", note)
            return
        with attempt("Create", RAY_JOBS.kind, key.name), suppress(AlreadyExists):
            await self.jobs.create(job_manifest(cron, tick))
            self._recorder.normal(cron, "CreatedRayJob", "Create", f"Created RayJob {key.name}")

    async def _report(self, cron: RayObject, notes: Notes, ready: Condition) -> Observed:
        """Stores the status, and then lets go of the jobs whose ticks it covers."""
        observed, covered = self._observe(cron, notes), self._jobs_of[cron.key]
        status = cron_status(observed, ready, notes.status)
        await self.crons.write_status(cron, status)
        notes.started = None
        is_news = ready != find_condition(notes.status, READY)
        notes.status = status
        if is_news and ready.reason != Reason.SCHEDULED:
            is_normal = ready.status or ready.reason == Reason.SUSPENDED
            record = self._recorder.normal if is_normal else self._recorder.warning
            record(cron, ready.reason, "Schedule", ready.message)
        await self._release(covered)
        return observed

    async def _release(self, jobs: Sequence[RayObject]) -> None:
        for job in filter(is_held, jobs):
            # The RayJob controller is busy with a new job, and has likely written to it since.
            if current := self.jobs.get(job.key):
                await self.jobs.set_finalizer(current, FINALIZER, present=False)

    async def _delete(
        self, cron: RayObject, jobs: Sequence[RayObject], why: str, *, foreground: bool = False
    ) -> None:
        for job in jobs:
            try:
                with attempt("Delete", RAY_JOBS.kind, job.name):
                    await self.jobs.delete(job, foreground=foreground)
            except Failure as failure:
                self._recorder.warning(cron, failure.reason, failure.action, failure.message)
                raise
            self._recorder.normal(cron, "DeletedRayJob", "Delete", f"Deleted RayJob {job.name}: {why}")
