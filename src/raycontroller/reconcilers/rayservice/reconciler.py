"""One pass over a RayService: observe, decide, act, report.

Each step observes anew, since the one before it may have written. The roles go into the status before a
cluster is created or a Service is switched, and everything else follows from the stored roles.
"""

from datetime import UTC, datetime

from raycontroller.api import labels
from raycontroller.api.resources import RAY_SERVICES
from raycontroller.api.validation import InvalidSpec
from raycontroller.informers.names import random_suffix
from raycontroller.kube.objects import Key, Manifest, format_time
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.rayservice import conditions
from raycontroller.reconcilers.rayservice.adoption import adoption_stamps
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.cluster_writer import ClusterWriter
from raycontroller.reconcilers.rayservice.delivery import holds
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.reconcilers.rayservice.observer import Notes, Observer
from raycontroller.reconcilers.rayservice.retirement import Retirement, retirement_of, watch_seconds
from raycontroller.reconcilers.rayservice.rollout import Step, next_step
from raycontroller.reconcilers.rayservice.sender import Sender
from raycontroller.reconcilers.rayservice.status import (
    Report,
    says_the_same,
    suspension_status,
    timeout_status,
    with_roles,
)
from raycontroller.reconcilers.rayservice.traffic import Traffic
from raycontroller.reconcilers.rayservice.traffic_plan import TrafficPlan, excludes_head, plan_traffic
from raycontroller.reconcilers.rayservice.wishes import keeps_pending
from raycontroller.runtime.conditions import find_condition, is_true
from raycontroller.runtime.failures import Failure, noting
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.reconcile import Result, RetryError
from raycontroller.settings import Settings

TICK = 1.0
"""Seconds between passes while some deadline is running. A settled service gets none."""
RETRY_WITHIN = 5.0


class RayServiceReconciler:
    def __init__(self, manager: Manager, settings: Settings) -> None:
        self.services = manager.collection(RAY_SERVICES, RayObject, needs=["patch", "patch status"])
        self._recorder = manager.recorder(RAY_SERVICES)
        self.traffic = Traffic(manager, self._recorder)
        self.observer = Observer(manager, settings, self.traffic)
        self._observe, self._link = self.observer.observe, self.observer.link
        self._writer = ClusterWriter(manager, self._recorder)
        self._sender = Sender(self._link, self._writer, self._recorder)

    async def reconcile(self, key: Key) -> Result:
        resource = self.services.get(key)
        if resource is None:
            self.observer.forget(key)
            return Result()

        failures: list[Failure] = []
        if resource.deleting:
            await self._finish(self.observer.recall(resource), failures)
            recheck_after = None
        else:
            resource = await self.services.set_finalizer(resource, labels.RAY_SERVICE_FINALIZER, present=True)
            recheck_after = await self._converge(self.observer.recall(resource), failures)

        for failure in failures:
            self._recorder.warning(resource, failure.reason, failure.action, failure.message)
        if failures:
            raise RetryError(failures[0].message, within=RETRY_WITHIN)
        return Result(recheck_after)

    async def _converge(self, notes: Notes, failures: list[Failure]) -> float | None:
        """Returns the seconds until the next pass is due."""
        blueprint, observed = notes.blueprint, self._observe(notes)
        if observed.suspending:
            return await self._suspend(notes, failures)

        step, probed = Step(observed.roles), []
        timeout = blueprint.initializing_timeout if isinstance(blueprint, Blueprint) else None
        if observed.has_timed_out(timeout):
            await self._time_out(notes, observed, failures)
        elif isinstance(blueprint, Blueprint):
            await self._adopt(notes, blueprint)
            await self._send_configs(notes, blueprint, failures)
            step = await self._roll_out(notes, blueprint, failures)
            await self._route(notes, blueprint, failures)
            probed = await self._label_heads(notes, blueprint, failures)
        await self._retire(notes, failures)

        after = self._observe(notes)
        self._link.retain(after.resource.key, after.in_use, probed, after.retiring)
        await self._report(notes, Report(after, blueprint, step, failures))
        if step.abandonment or after.roles != observed.roles:
            return 0
        is_timed = timeout and self._observe(notes).ready_reason == conditions.INITIALIZING
        return TICK if is_timed or _is_under_way(after) else None

    # A running service

    async def _adopt(self, notes: Notes, blueprint: Blueprint) -> None:
        """A failure ends the pass: without its stamps, a cluster would look outdated."""
        observed = self._observe(notes)
        for member in observed.in_use:
            if stamps := adoption_stamps(blueprint, observed, member):
                try:
                    await self._writer.annotate(member, stamps)
                except Failure as failure:
                    raise RetryError(failure.message, within=RETRY_WITHIN) from failure

    async def _send_configs(self, notes: Notes, blueprint: Blueprint, failures: list[Failure]) -> None:
        for role in ("active", "pending"):
            observed = self._observe(notes)
            if member := getattr(observed, role):
                await noting(self._sender.sync(blueprint, observed, member), failures)

    async def _roll_out(self, notes: Notes, blueprint: Blueprint, failures: list[Failure]) -> Step:
        observed = self._observe(notes)
        service = observed.resource
        step = next_step(blueprint, observed, f"{service.name}-{random_suffix()}")
        if step.abandonment and observed.active:
            note = {labels.ABANDONED_UPGRADE: step.abandonment.model_dump_json()}
            if await noting(self._writer.annotate(observed.active, note), failures):
                self._recorder.warning(service, step.abandonment.reason, "Upgrade", step.abandonment.message)
        if step.roles != observed.roles:
            await self._store_roles(notes, observed, step, incremental=bool(blueprint.service.incremental))

        observed = self._observe(notes)
        target = observed.pending if keeps_pending(blueprint, observed) else observed.active
        if observed.roles.pending and observed.roles.pending not in observed.members:
            if not step.abandonment:
                await noting(self._writer.create(blueprint, observed), failures)
        elif target and blueprint.edits_in_place(target.resource):
            await noting(self._writer.update(blueprint, service, target), failures)
        return step

    async def _store_roles(self, notes: Notes, observed: Observed, step: Step, *, incremental: bool) -> None:
        service, before, after = observed.resource, observed.roles, step.roles
        await self._write(notes, with_roles(service.status, after, incremental=incremental))
        notes.stepped_at = observed.now
        if after.active and after.active != before.active:
            self._recorder.normal(
                service, "PromotedRayCluster", "Upgrade", f"RayCluster {after.active} is active"
            )
        if incremental and before.upgrading and not after.active:
            note = f"There is no way back, since RayCluster {before.active} is gone"
            self._recorder.warning(service, "RollbackImpossible", "Upgrade", note)

    async def _route(self, notes: Notes, blueprint: Blueprint, failures: list[Failure]) -> None:
        observed = self._observe(notes)
        await self.traffic.sync(observed, plan_traffic(blueprint, observed), failures)

    async def _label_heads(self, notes: Notes, blueprint: Blueprint, failures: list[Failure]) -> list[Member]:
        """Returns the clusters whose heads have to be asked."""
        observed, probed = self._observe(notes), []
        for member in observed.in_use:
            head = self.observer.heads.pod(member.resource)
            if head is None or head.deleting:
                continue
            serves: bool | None = False
            if not excludes_head(blueprint, observed, member, head):
                probed.append(member)
                serves = self._link.head_is_healthy(observed.resource.key, member)
            if serves is not None:
                await noting(self._writer.label_head(observed.resource, head, serves=serves), failures)
        return probed

    async def _retire(self, notes: Notes, failures: list[Failure]) -> None:
        observed = self._observe(notes)
        service, watch = observed.resource, watch_seconds(observed)
        for member in observed.retiring:
            match retirement_of(member, observed):
                case Retirement.UNDATED:
                    stamp = {labels.RETIRED_AT: format_time(observed.now, micro=True)}
                    await noting(self._writer.annotate(member, stamp), failures)
                case Retirement.WATCHED:
                    self._link.is_drained(service.key, member, watch)
                case Retirement.DRAINING if self._link.is_drained(service.key, member, watch):
                    await noting(self._writer.delete(service, member, "it is no longer used"), failures)
                case Retirement.OVERDUE:
                    await noting(self._writer.delete(service, member, "its time to drain is up"), failures)

    # Its ends

    async def _time_out(self, notes: Notes, observed: Observed, failures: list[Failure]) -> None:
        if observed.ready_reason != conditions.TIMED_OUT:
            await self._write(notes, timeout_status(observed))
            note = "The service did not become ready within its initializing timeout"
            self._recorder.warning(observed.resource, "RayServiceInitializingTimeout", "Initialize", note)
        await self.traffic.sync(self._observe(notes), TrafficPlan(), failures)

    async def _suspend(self, notes: Notes, failures: list[Failure]) -> float | None:
        observed = self._observe(notes)
        stored = observed.resource.status
        if not (is_true(stored, conditions.SUSPENDING) or is_true(stored, conditions.SUSPENDED)):
            await self._write(notes, suspension_status(observed, "SuspendRequested"))
        self._link.retain(observed.resource.key)
        await self.traffic.sync(self._observe(notes), TrafficPlan(), failures)
        if not failures:
            await self._delete_clusters(notes, "the service is suspended", failures)

        observed = self._observe(notes)
        routing = observed.routing
        is_done = not (observed.members or routing.services or routing.gateway or routing.route)
        await self._write(
            notes, suspension_status(observed, "SuspendComplete" if is_done else "SuspendInProgress")
        )
        # If the suspension was called off, the service resumes now. Our own status write wakes no pass.
        return 0 if is_done and not self._observe(notes).suspending else None

    async def _finish(self, notes: Notes, failures: list[Failure]) -> None:
        # With --cascade=orphan, the clusters are ours only until the garbage collector sets them free.
        if "orphan" not in notes.resource.meta.finalizers:
            await self._delete_clusters(notes, "the service was deleted", failures)
            if not self._observe(notes).members:
                await self.services.set_finalizer(notes.resource, labels.RAY_SERVICE_FINALIZER, present=False)
        self._link.retain(notes.resource.key)

    async def _delete_clusters(self, notes: Notes, why: str, failures: list[Failure]) -> None:
        for member in self._observe(notes).members.values():
            if not member.resource.deleting:
                await noting(self._writer.delete(notes.resource, member, why), failures)

    # The status

    async def _report(self, notes: Notes, report: Report) -> None:
        before, status, blueprint = notes.resource, report.status(), report.blueprint
        await self._write(notes, status)
        is_news = find_condition(status, conditions.READY) != find_condition(before.status, conditions.READY)
        if isinstance(blueprint, InvalidSpec) and is_news:
            self._recorder.warning(before, blueprint.reason, "Validate", str(blueprint))

    async def _write(self, notes: Notes, status: Manifest) -> None:
        if not says_the_same(status, notes.resource.status):
            stamp = ("lastUpdateTime", datetime.now(UTC))
            notes.resource = await self.services.write_status(notes.resource, status, stamp=stamp)


def _is_under_way(observed: Observed) -> bool:
    """Whether something waits for a time to come, which no event reports."""
    return bool(observed.roles.upgrading or observed.retiring) or any(map(_awaits_a_put, observed.in_use))


def _awaits_a_put(member: Member) -> bool:
    """Whether a config may have to be sent again, once enough time has passed since the last try."""
    serve, ledger = member.serve, member.ledger
    if serve is None:
        return False
    return ledger.attempt is not None or (ledger.accepted is not None and not holds(serve, ledger.accepted))
