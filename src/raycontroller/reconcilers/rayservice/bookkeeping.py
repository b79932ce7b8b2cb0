"""Brings one cluster's ledger up to date, and so decides what it is sent."""

from raycontroller.dashboard.serve import application_configs
from raycontroller.reconcilers.rayservice.adoption import adopted_ledger
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.delivery import begin, next_delivery, review
from raycontroller.reconcilers.rayservice.ledger import Delivery, Ledger
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.reconcilers.rayservice.readiness import why_not_serving
from raycontroller.reconcilers.rayservice.warming import choose_counts
from raycontroller.reconcilers.rayservice.wishes import wish_for


def next_ledger(
    blueprint: Blueprint, observed: Observed, member: Member, ledger: Ledger | None, *, may_send: bool = True
) -> tuple[Ledger | None, Delivery | None]:
    """The ledger to store, and what to send once it is stored."""
    serve, wish = member.serve, wish_for(blueprint, observed, member)
    if serve is None:
        return ledger, None
    ledger = review(ledger or adopted_ledger(serve, wish), serve)

    old = observed.active if member.name == observed.roles.pending else None
    if old and wish.config and ledger.warm is None and ledger.accepted is None:
        # The first config carries the old cluster's replica counts, so it waits for them.
        if old.is_unheard:
            return ledger, None
        warms = blueprint.service.spec.upgrade_strategy.warmup_timeout_seconds > 0
        ledger = ledger.but(warm=choose_counts(old.serve, wish.config.config) if old.serve and warms else {})

    if may_send and (delivery := next_delivery(ledger, serve, wish, observed.now)):
        return begin(ledger, delivery, serve, observed.now), delivery
    if old and ledger.accepted and ledger.serving_since is None and why_not_serving(member, wish) is None:
        # It may take over while it warms, and so serve though Ray never calls it RUNNING.
        ledger = ledger.but(serving_since=observed.now, good=application_configs(ledger.accepted.config))
    return ledger, None
