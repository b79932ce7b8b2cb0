"""The first thing that keeps a live resource from doing what its spec says.

All that Kubernetes shows is judged afresh, so it holds with no operator. Only what takes a word from Ray, or
a refused write, comes from the stored status.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from raycontroller.api import labels
from raycontroller.api.gates import Gate
from raycontroller.api.rayjob import State
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS, RAY_SERVICES
from raycontroller.api.validation import InvalidSpec
from raycontroller.api.validation.cronjob import parse_cron_job
from raycontroller.insight.family import Family
from raycontroller.insight.remedies import NOT_RECONCILED, only_needs_time
from raycontroller.kube.objects import format_time
from raycontroller.reconcilers.pods import Cause
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.conditions import READY, REPLICA_FAILURE
from raycontroller.reconcilers.raycluster.hold import EDITS_HELD
from raycontroller.reconcilers.raycluster.status import Report
from raycontroller.reconcilers.raycronjob.planning import Reason, plan_tick
from raycontroller.reconcilers.rayjob.waiting import waiting_for
from raycontroller.reconcilers.rayservice import blueprint as service_blueprint
from raycontroller.reconcilers.rayservice import conditions
from raycontroller.reconcilers.rayservice.faults import stalls
from raycontroller.runtime.conditions import STALLED, find_condition
from raycontroller.runtime.failures import Failure
from raycontroller.settings import Settings

_LATE_TICK = timedelta(seconds=30)


class Blocker(NamedTuple):
    at: Family
    reason: str
    message: str


def is_stale(family: Family) -> bool:
    """Whether the status is about an earlier spec, or missing."""
    resource = family.resource
    if "observedGeneration" in resource.status:
        return bool(resource.status["observedGeneration"] != resource.meta.generation)
    # KubeRay leaves the field out of some kinds.
    return not resource.status


@dataclass(frozen=True)
class Judge:
    settings: Settings
    now: datetime

    def first(self, family: Family) -> Blocker | None:
        """What needs a person comes before what only needs time."""
        found = list(self._all(family))
        urgent = (each for each in found if not only_needs_time(each.reason))
        return next(urgent, found[0] if found else None)

    def _all(self, family: Family) -> Iterator[Blocker]:
        resource = family.resource
        if resource.paused:
            yield Blocker(family, "Paused", f"The annotation {labels.PAUSED} keeps the operator from it")
        if resource.managed_elsewhere:
            yield Blocker(family, "ManagedElsewhere", "spec.managedBy leaves it to another controller")
            return
        if resource.deleting:
            held_by = ", ".join(resource.meta.finalizers)
            yield Blocker(family, "Deleting", f"It is being deleted, and waits for {held_by}")
            return
        try:
            yield from self._with_the_operators_gates(family)
        except InvalidSpec as invalid:
            yield Blocker(family, invalid.reason, str(invalid))
        if is_stale(family):
            message = f"The operator has not reported on generation {resource.meta.generation}"
            yield Blocker(family, NOT_RECONCILED, message)

    def _with_the_operators_gates(self, family: Family) -> list[Blocker]:
        """Those of its kind. A spec that our gates refuse and the operator took is judged with all gates."""
        try:
            return list(self._of_kind(family))
        except InvalidSpec as invalid:
            if is_stale(family) or str(invalid) in str(family.resource.status.get("conditions")):
                raise
        # The operator found no such fault, so it has a gate that we were not told of.
        generous = self.settings.model_copy(update={"gates": frozenset(Gate)})
        return list(replace(self, settings=generous)._of_kind(family))

    def _of_kind(self, family: Family) -> Iterator[Blocker]:
        by_kind = {RAY_CLUSTERS: self._of_cluster, RAY_JOBS: self._of_job, RAY_SERVICES: self._of_service}
        return by_kind.get(family.kind, self._of_cron_job)(family)

    def _below(self, child: Family | None) -> Iterator[Blocker]:
        if child and (blocker := self.first(child)):
            yield blocker

    def _of_cluster(self, family: Family) -> Iterator[Blocker]:
        blueprint = Blueprint.of(family.resource, self.settings)
        stored = [*_stored(family, REPLICA_FAILURE), *_stored(family, STALLED)]
        refusals = [each for each in stored if each.reason != EDITS_HELD]
        failures = [Failure(each.reason, "", each.message) for each in refusals]
        observed = family.as_held(blueprint, self.now)
        head_service = family.service(blueprint.cluster.head_service_name)
        status = Report(observed, blueprint, head_service, failures).status()
        ready = find_condition(status, READY)
        if ready and not ready.status:
            yield Blocker(family, ready.reason, ready.message)
        yield from refusals
        if held := observed.hold.cause:
            yield Blocker(family, *held)

    def _of_job(self, family: Family) -> Iterator[Blocker]:
        seen = family.as_job(self.now, self.settings)
        said = seen.status.get("message", "")
        if seen.state == State.COMPLETE:
            return
        if seen.state == State.FAILED:
            yield Blocker(family, seen.status.get("reason") or seen.state, said)
            return
        if seen.invalid:
            raise seen.invalid
        if seen.state == State.VALIDATION_FAILED and not is_stale(family):
            yield Blocker(family, seen.state, said)
        yield from _stored(family, STALLED)
        if seen.state in (State.INITIALIZING, State.WAITING, State.RUNNING):
            yield from self._below(family.child(seen.attempt.cluster_name))
            if seen.submitter and seen.submitter.trouble and not seen.was_submitted:
                yield Blocker(family, "SubmitterTrouble", f"{seen.submitter.name}: {seen.submitter.trouble}")
        if seen.state == State.RUNNING or (seen.state == State.INITIALIZING and seen.cluster_ready):
            yield from (each for each in _stored(family, "Complete", False) if each.reason != seen.state)
        elif cause := waiting_for(seen, seen.state):
            yield Blocker(family, *cause)

    def _of_service(self, family: Family) -> Iterator[Blocker]:
        observed = family.as_service(self.now, self.settings)
        if observed.suspending:
            going = Cause("Suspending", "Its clusters are being deleted")
            field = "spec.rayClusterConfig.suspend" if observed.is_evicted else "spec.suspend"
            yield Blocker(family, *(going if observed.members else ("Suspended", f"{field} is true")))
            return
        blueprint = service_blueprint.Blueprint.of(family.resource, self.settings)
        yield from self._below(family.child(observed.roles.active))
        yield from _stored(family, STALLED)
        if is_stale(family):
            yield from (Blocker(family, *cause) for cause in stalls(blueprint, observed))
        yield from _stored(family, conditions.DEGRADED)
        yield from self._below(family.child(observed.roles.pending))
        yield from _stored(family, conditions.READY, False)
        for type_ in (conditions.AWAITING_PROMOTION, conditions.ROLLING_BACK, conditions.UPGRADING):
            yield from (each._replace(reason=type_) for each in _stored(family, type_))

    def _of_cron_job(self, family: Family) -> Iterator[Blocker]:
        spec, schedule = parse_cron_job(family.resource.manifest, self.settings.gates)
        observed = family.as_cron_job(self.now)
        plan = plan_tick(spec, schedule, observed)
        yield from _stored(family, STALLED)
        if not plan.ready.status:
            yield Blocker(family, plan.ready.reason, plan.ready.message)
        if plan.start and self.now - plan.start > _LATE_TICK:
            yield Blocker(family, NOT_RECONCILED, f"The tick of {format_time(plan.start)} has got no job")
        for job in observed.active[:1]:
            yield from self._below(family.child(job.name))
        if plan.ready.status and plan.ready.reason != Reason.SCHEDULED:
            yield Blocker(family, plan.ready.reason, plan.ready.message)


def _stored(family: Family, type_: str, status: bool = True) -> Iterator[Blocker]:
    found = find_condition(family.resource.status, type_)
    if found and found.status is status and not is_stale(family):
        yield Blocker(family, found.reason, found.message)
