"""A RayService's status, made from what was observed and decided."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import orjson

from raycontroller.api.validation import InvalidSpec
from raycontroller.dashboard.serve import Application
from raycontroller.kube.objects import Manifest
from raycontroller.reconcilers.pods import Cause
from raycontroller.reconcilers.raycluster.hold import EDITS_HELD
from raycontroller.reconcilers.rayservice import conditions
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.faults import degradation, stalls
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.reconcilers.rayservice.roles import ACTIVE, PENDING, Roles
from raycontroller.reconcilers.rayservice.rollout import Step
from raycontroller.runtime.conditions import STALLED, Condition, find_condition, is_true, render_conditions
from raycontroller.runtime.failures import Failure

MAX_APPLICATIONS_BYTES = 2**18
"""For each cluster. The API server refuses an object of 1.5 MiB, and the conditions would go with it."""

_APPLICATIONS = "applicationStatuses"
_CLUSTER_STATUS = "rayClusterStatus"
_NO_ENDPOINTS = "ZeroServeEndpoints"
_INVALID = "ValidationFailed"


@dataclass(frozen=True)
class Report:
    observed: Observed
    blueprint: Blueprint | InvalidSpec
    step: Step
    failures: Sequence[Failure] = ()

    def status(self) -> Manifest:
        observed = self.observed
        return _status(observed, [self._ready, self._upgrading(), *self._others()]) | {
            "serviceStatus": "Running" if self._ready.status else None,
            "numServeEndpoints": observed.routing.endpoints or None,
            ACTIVE: self._slot(ACTIVE, observed.active),
            PENDING: self._slot(PENDING, observed.pending),
        }

    @cached_property
    def _ready(self) -> Condition:
        observed, blueprint, before = self.observed, self.blueprint, self.observed.ready_reason
        if before == conditions.TIMED_OUT:
            return self._stored(conditions.READY)[0]
        if isinstance(blueprint, InvalidSpec):
            return Condition(conditions.READY, False, _INVALID, str(blueprint))
        if observed.routing.endpoints:
            return Condition(conditions.READY, True, "NonZeroServeEndpoints", "Pods are taking requests")
        has_served = is_true(observed.resource.status, conditions.READY) or before == _NO_ENDPOINTS
        reason = (
            _NO_ENDPOINTS
            if has_served or (before == _INVALID and observed.active)
            else conditions.INITIALIZING
        )
        detail = "" if observed.active else self._waiting()
        return Condition(conditions.READY, False, reason, detail or "No ready Pod takes requests")

    def _upgrading(self) -> Condition:
        roles = self.observed.roles
        if roles.upgrading:
            return Condition(conditions.UPGRADING, True, "BothActivePendingClustersExist", self._waiting())
        if self._ready.reason == conditions.INITIALIZING:
            return Condition(conditions.UPGRADING, False, conditions.INITIALIZING, "The service is starting")
        if roles.active:
            return Condition(conditions.UPGRADING, False, "NoPendingCluster", "There is one cluster")
        return Condition(conditions.UPGRADING, None, "NoActiveCluster", "No cluster is active")

    def _others(self) -> Iterator[Condition]:
        observed, blueprint = self.observed, self.blueprint
        if self._stored(conditions.SUSPENDED):
            yield from self._stored(conditions.SUSPENDING)
            yield Condition(conditions.SUSPENDED, False, "RayServiceResumed", "The service was resumed")
        if self.step.rolling_back:
            message = f"RayCluster {observed.roles.pending} is no longer wanted"
            yield Condition(conditions.ROLLING_BACK, True, "DesiredClusterSpecChanged", message)
        if self.step.held:
            yield Condition(conditions.AWAITING_PROMOTION, True, "ManualPromotion", self._waiting())
        elif self._has_no_news_of_pending:
            yield from self._stored(conditions.AWAITING_PROMOTION)

        if observed.active and observed.active.is_unheard:
            yield from self._stored(conditions.DEGRADED)
        elif observed.active and (fault := degradation(observed.active)):
            yield Condition(conditions.DEGRADED, True, *fault)

        causes = list(stalls(blueprint, observed)) if isinstance(blueprint, Blueprint) else []
        causes += [Cause(failure.reason, failure.message) for failure in self.failures]
        # A hold is no fault, so it never hides one.
        causes.sort(key=lambda cause: cause.reason == EDITS_HELD)
        if causes:
            message = "; ".join(cause.message for cause in causes)
            yield Condition(STALLED, True, causes[0].reason, message)

    @property
    def _has_no_news_of_pending(self) -> bool:
        """As just after the operator's start. What the status says of that cluster then stays."""
        pending = self.observed.pending
        return pending is not None and pending.is_unheard and self.observed.is_reported

    def _waiting(self) -> str:
        observed = self.observed
        if self._has_no_news_of_pending:
            type_ = conditions.UPGRADING if observed.active else conditions.READY
            return next((each.message for each in self._stored(type_)), "")
        waiting_for = self.step.waiting_for
        return f"RayCluster {observed.roles.pending} is pending: {waiting_for}" if waiting_for else ""

    def _stored(self, type_: str) -> list[Condition]:
        return list(filter(None, [find_condition(self.observed.resource.status, type_)]))

    def _slot(self, slot: str, member: Member | None) -> Manifest:
        stored: Manifest = self.observed.resource.status.get(slot, {})
        if isinstance(self.blueprint, Blueprint):
            fields = self.observed.roles.fields(incremental=bool(self.blueprint.service.incremental))[slot]
        else:
            fields = {
                key: value for key, value in stored.items() if key not in (_CLUSTER_STATUS, _APPLICATIONS)
            }
        if member is None:
            return fields
        applications = _applications(member.serve.applications if member.serve else {})
        if member.is_unheard:
            applications = stored.get(_APPLICATIONS, {})
        return fields | _given({_APPLICATIONS: applications, _CLUSTER_STATUS: member.resource.status})


def with_roles(status: Manifest, roles: Roles, *, incremental: bool) -> Manifest:
    """The status with only its roles changed. What it says of a cluster moves with that cluster."""
    known = {each.get("rayClusterName"): each for slot in (ACTIVE, PENDING) if (each := status.get(slot))}

    def carried(fields: Manifest) -> Manifest:
        before = known.get(fields["rayClusterName"], {}) if fields else {}
        return {key: before[key] for key in before.keys() & {_CLUSTER_STATUS, _APPLICATIONS}} | fields

    return status | {slot: carried(fields) for slot, fields in roles.fields(incremental=incremental).items()}


def suspension_status(observed: Observed, reason: str) -> Manifest:
    """`reason` is SuspendRequested, SuspendInProgress or SuspendComplete."""
    is_done = reason == "SuspendComplete"
    message = "The service is suspended" if is_done else "The service's clusters are being deleted"
    shared = reason if is_done else "SuspendInProgress"
    off = (conditions.READY, conditions.UPGRADING, conditions.ROLLING_BACK)
    stated = [Condition(type_, False, shared, message) for type_ in off]
    stated.append(Condition(conditions.SUSPENDING, not is_done, reason, message))
    if is_done:
        stated.append(Condition(conditions.SUSPENDED, True, reason, message))
    return _status(observed, stated)


def timeout_status(observed: Observed) -> Manifest:
    last = find_condition(observed.resource.status, conditions.READY)
    message = (
        "RayService failed to become ready within the configured timeout. "
        f"Recreate it, or suspend and resume it. Last seen: {last.message if last else ''}"
    )
    ready = Condition(conditions.READY, False, conditions.TIMED_OUT, message)
    return _status(observed, [ready, Condition(conditions.UPGRADING, None, "NoActiveCluster")])


def says_the_same(one: Manifest, other: Manifest) -> bool:
    """The copies of the clusters' statuses are not worth a write of their own."""

    def gist(status: Manifest) -> Manifest:
        slots = {slot: _given(status.get(slot, {}) | {_CLUSTER_STATUS: None}) for slot in (ACTIVE, PENDING)}
        return _given(status | slots | {"lastUpdateTime": None})

    return gist(one) == gist(other)


def _status(observed: Observed, stated: list[Condition]) -> Manifest:
    """`stated` begins with Ready."""
    resource = observed.resource
    before = resource.status.get("conditions", ())
    # The initializing timeout runs from Ready's time, which a change of reason alone would not move.
    if stated[0].reason == conditions.INITIALIZING and observed.ready_reason != conditions.INITIALIZING:
        before = [each for each in before if each["type"] != conditions.READY]
    generation = resource.meta.generation
    return {
        "conditions": render_conditions(stated, {"conditions": before}, generation, observed.now),
        "observedGeneration": generation,
        ACTIVE: {},
        PENDING: {},
    }


def _applications(reported: Mapping[str, Application]) -> Manifest:
    """In as much detail as fits: with whole messages, with their ends, or with none."""
    for part in (slice(None), slice(-200, None), slice(0)):
        statuses = {name or "default": _application(each, part) for name, each in reported.items()}
        if len(orjson.dumps(statuses)) <= MAX_APPLICATIONS_BYTES:
            return statuses
    return {}


def _application(application: Application, of_messages: slice) -> Manifest:
    deployments = {
        name: _given({"status": each.status, "message": each.message[of_messages]})
        for name, each in application.deployments.items()
    }
    fields = {"status": application.status, "message": application.message[of_messages]}
    return _given(fields | {"serveDeploymentStatuses": deployments})


def _given(fields: Manifest) -> Manifest:
    return {key: value for key, value in fields.items() if value not in (None, "", {})}
