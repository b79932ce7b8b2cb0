"""What a RayCronJob does about its ticks and its old jobs. No I/O and no clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from raycontroller.api.raycronjob import RayCronJobSpec
from raycontroller.api.raycronjob.schedule import Schedule
from raycontroller.kube.objects import format_time, parse_time
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.raycronjob.jobs import has_succeeded, is_finished, is_held, job_name, tick_of
from raycontroller.runtime.conditions import Condition, find_condition

READY = "Ready"
DELETIONS_PER_PASS = 100


class Reason(StrEnum):
    SCHEDULED = "Scheduled"
    WAITING = "JobAlreadyActive"
    REPLACING = "Replacing"
    MISSED = "MissSchedule"
    SUSPENDED = "SuspendedRayCronJob"
    NEVER = "UnschedulableRayCronJob"


@dataclass(frozen=True, slots=True)
class Observed:
    cron: RayObject
    jobs: Sequence[RayObject]
    """Those that it controls, newest first."""
    now: datetime
    started: datetime | None = None
    """A tick that got its job, and is not in the status yet."""

    @property
    def active(self) -> list[RayObject]:
        return [job for job in self.jobs if not is_finished(job)]

    @property
    def last_schedule_time(self) -> datetime | None:
        """A job that is still held may be ahead of the status."""
        stored = parse_time(self.cron.status.get("lastScheduleTime"))
        held = map(tick_of, filter(is_held, self.jobs))
        return max(filter(None, [stored, self.started, *held]), default=None)


@dataclass(frozen=True, slots=True)
class Plan:
    ready: Condition
    next_tick: datetime | None = None
    start: datetime | None = None
    """The tick that gets its job now."""
    replace: Sequence[RayObject] = ()


def plan_tick(spec: RayCronJobSpec, schedule: Schedule, observed: Observed) -> Plan:
    if spec.suspend:
        return Plan(Condition(READY, False, Reason.SUSPENDED, "No RayJob starts while spec.suspend is set"))
    since = observed.last_schedule_time or observed.cron.meta.created
    next_tick = schedule.next_tick(since, observed.now)
    if next_tick is None:
        return Plan(Condition(READY, False, Reason.NEVER, "spec.schedule: names a date that never occurs"))

    scheduled = Condition(READY, True, Reason.SCHEDULED, f"The next tick is at {format_time(next_tick)}")
    tick = schedule.last_tick(since, observed.now)
    if tick is None:
        return Plan(scheduled, next_tick)

    def held_up(reason: Reason, why: str, replace: Sequence[RayObject] = ()) -> Plan:
        ready = Condition(READY, reason != Reason.MISSED, reason, f"The tick of {format_time(tick)} {why}")
        return Plan(ready, next_tick, replace=replace)

    if _is_too_late(spec, tick, observed):
        return held_up(Reason.MISSED, "is skipped: it is past spec.startingDeadlineSeconds")
    # Ticks within one minute share a name, and so a job.
    if all(job.name != job_name(observed.cron, tick) for job in observed.jobs):
        if spec.concurrency_policy == "Forbid" and observed.active:
            return held_up(Reason.WAITING, f"waits for RayJob {observed.active[0].name} to finish")
        # A job may finish while it is being deleted, and still have Pods.
        in_the_way = [job for job in observed.jobs if job.deleting or not is_finished(job)]
        if spec.concurrency_policy == "Replace" and in_the_way:
            why = f"waits until RayJob {in_the_way[0].name} and its Pods are gone"
            return held_up(Reason.REPLACING, why, _next_batch(in_the_way))
    return Plan(scheduled, next_tick, start=tick)


def plan_pruning(spec: RayCronJobSpec, observed: Observed) -> list[RayObject]:
    """The finished jobs beyond the history limits."""
    limits = {True: spec.successful_jobs_history_limit, False: spec.failed_jobs_history_limit}
    finished = [job for job in observed.jobs if is_finished(job) and not job.deleting]
    surplus: list[RayObject] = []
    for succeeded, limit in limits.items():
        if limit is not None:
            surplus += [job for job in finished if has_succeeded(job) == succeeded][limit:]
    return _next_batch(surplus)


def _is_too_late(spec: RayCronJobSpec, tick: datetime, observed: Observed) -> bool:
    ready = find_condition(observed.cron.status, READY)
    # A replacement that began in time ends with a job, however long the old Pods take to stop.
    if spec.starting_deadline_seconds is None or (ready and ready.reason == Reason.REPLACING):
        return False
    return int((observed.now - tick).total_seconds()) > spec.starting_deadline_seconds


def _next_batch(jobs: Sequence[RayObject]) -> list[RayObject]:
    """Each deletion wakes the next pass."""
    return [job for job in jobs if not job.deleting][:DELETIONS_PER_PASS]
