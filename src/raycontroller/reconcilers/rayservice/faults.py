"""What is wrong with a service: the reasons and messages of Degraded and Stalled."""

from collections.abc import Iterator

from raycontroller.api.validation import InvalidSpec
from raycontroller.dashboard.serve import DEPLOY_FAILED, UNHEALTHY
from raycontroller.reconcilers.pods import Cause
from raycontroller.reconcilers.raycluster.hold import held
from raycontroller.reconcilers.rayservice.abandonment import Abandonment
from raycontroller.reconcilers.rayservice.adoption import ignored_edits
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.conditions import ROLLED_BACK
from raycontroller.reconcilers.rayservice.ledger import Delivery
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed

_APPLICATION_FAULTS = {DEPLOY_FAILED: "ApplicationDeployFailed", UNHEALTHY: "ApplicationUnhealthy"}


def degradation(active: Member) -> Cause | None:
    if active.serve is None:
        reason = "DashboardUnavailable" if active.has_head else "HeadUnavailable"
        detail = f" ({active.trouble})" if active.trouble else ""
        return Cause(reason, f"RayCluster {active.name}: {active.why_silent}{detail}")
    for name, application in active.serve.wanted.items():
        if reason := _APPLICATION_FAULTS.get(application.status, ""):
            return Cause(reason, f"Application {name} is {application.status}: {application.cause}")
    accepted = active.ledger.accepted
    if accepted and accepted.rolled_back:
        return Cause(ROLLED_BACK, f"{accepted.rollback_note}: {accepted.cause}")
    return None


def stalls(blueprint: Blueprint, observed: Observed) -> Iterator[Cause]:
    yield from _obstacles(blueprint, observed)
    for member in observed.in_use:
        if blueprint.holds_edits(member.resource) and (
            edits := [*ignored_edits(blueprint, observed, member)]
        ):
            yield held(edits)


def _obstacles(blueprint: Blueprint, observed: Observed) -> Iterator[Cause]:
    config, active = blueprint.serve_config, observed.active
    if isinstance(config, InvalidSpec):
        yield Cause(config.reason, str(config))
    for member in observed.in_use:
        rejection, attempt = member.ledger.rejection, member.ledger.attempt
        if rejection and isinstance(config, Delivery) and rejection.source == config.source:
            yield Cause("ServeConfigRejected", f"Ray rejected the Serve config: {rejection.message}")
        if attempt and attempt.error:
            message = f"Cannot send the Serve config to RayCluster {member.name}: {attempt.error}"
            yield Cause("FailedToUpdateServeApplications", message)

    if active and (fault := observed.routing.refusal):
        yield Cause("GatewayNotReady", fault)
    if active is None or blueprint.fits(active.resource):
        return
    if not blueprint.service.upgrades:
        message = "spec.rayClusterConfig asks for other Pods, and the upgrade strategy is None"
        yield Cause("UpgradeDisabled", message)
    elif (abandonment := Abandonment.of(active)).edition == blueprint.edition:
        quote = f". Ray said: {abandonment.cause}" if abandonment.cause else ""
        yield Cause(abandonment.reason, abandonment.message + quote)
