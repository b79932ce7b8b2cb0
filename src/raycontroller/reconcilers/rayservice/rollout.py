"""Decides which cluster serves: when an upgrade starts, moves on, ends or is given up.

no cluster ──▶ pending ──serves──▶ active ──edit──▶ active + pending ──serves, warm──▶ (new) active
                                     ▲                     │
                                     └─revert, abort, ─────┘
                                       deadline
"""

import re
from dataclasses import dataclass, replace
from datetime import timedelta

from raycontroller.api import labels
from raycontroller.api.rayservice import ClusterUpgradeOptions
from raycontroller.reconcilers.rayservice.abandonment import Abandonment, reason_to_abandon
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.reconcilers.rayservice.readiness import why_not_serving, why_not_warm
from raycontroller.reconcilers.rayservice.roles import Roles
from raycontroller.reconcilers.rayservice.split import Split, advance, retreat
from raycontroller.reconcilers.rayservice.wishes import keeps_pending, wants_new_cluster, wish_for

DWELL = timedelta(seconds=2)
"""How long each state of an incremental upgrade lasts at least, for a gateway's data plane to follow it."""

_MOVING = "capacity and traffic are moving to it in steps"


@dataclass(frozen=True, slots=True)
class Step:
    roles: Roles
    waiting_for: str = ""
    """What keeps the pending cluster from taking over."""
    held: bool = False
    """Whether it waits for nothing but a manual promotion."""
    rolling_back: bool = False
    abandonment: Abandonment | None = None
    """To be stored. The next step acts on it."""


def next_step(blueprint: Blueprint, observed: Observed, fresh_name: str) -> Step:
    """`fresh_name` is for a new cluster, should one be needed."""
    roles, active, pending = observed.roles, observed.active, observed.pending
    options = blueprint.service.incremental

    if pending and keeps_pending(blueprint, observed):
        return _bring_in(blueprint, observed, pending)
    if active and pending and options and not _is_rolled_back(roles.split, pending):
        return _roll_back(observed, options)

    name = active.name if active else ""
    if not wants_new_cluster(blueprint, observed):
        return Step(Roles(name, split=Split(moved_at=roles.split.moved_at)))
    # A name in the status whose cluster does not exist yet is kept, if it is one that we could have chosen.
    prefix, _, suffix = roles.pending.rpartition("-")
    is_reserved = prefix == observed.resource.name and re.fullmatch(r"[a-z0-9]{5}", suffix)
    may_create = is_reserved and not observed.pending_name_is_taken
    abandonment = reason_to_abandon(blueprint, observed, None) if active and may_create else None
    roles = Roles(name, roles.pending if may_create else fresh_name)
    return Step(roles, "it does not exist yet", abandonment=abandonment)


def _bring_in(blueprint: Blueprint, observed: Observed, pending: Member) -> Step:
    service, roles = blueprint.service, observed.roles
    obstacle = why_not_serving(pending, wish_for(blueprint, observed, pending))
    if obstacle and pending.trouble:
        obstacle += f" ({pending.trouble})"
    if observed.active is None:
        # Nothing serves, so it needs neither warming nor a promotion. A lost active cluster first gives up
        # its role in a step of its own, which ends any split.
        takes_over = roles.active == "" and not obstacle
        return Step(Roles(pending.name) if takes_over else Roles("", pending.name), obstacle or "")
    if abandonment := reason_to_abandon(blueprint, observed, obstacle):
        return Step(roles, abandonment.message, abandonment=abandonment)

    timeout = service.spec.upgrade_strategy.warmup_timeout_seconds
    obstacle = obstacle or why_not_warm(pending, timeout, observed.now)
    may_promote = observed.resource.meta.annotations.get(labels.PROMOTE) == pending.name
    is_held = service.promotes_manually and not may_promote
    if obstacle:
        return Step(roles, obstacle)
    if service.incremental:
        return _shift(observed, service.incremental, is_held=is_held)
    return _hold(roles) if is_held else Step(Roles(pending.name))


def _shift(observed: Observed, options: ClusterUpgradeOptions, *, is_held: bool) -> Step:
    """An incremental upgrade whose pending cluster runs all that its capacity allows."""
    roles, split = observed.roles, observed.roles.split
    limit = options.hold_at_percent if is_held else 100
    if is_held and split.traffic >= limit and split.pending > 0:
        return _hold(roles)
    if not (options.max_surge_percent and options.step_size_percent):
        return Step(roles, "maxSurgePercent or stepSizePercent is 0")
    if _dwells(observed):
        return Step(roles, _MOVING)
    if split.is_complete:
        return Step(Roles(roles.pending, split=Split(moved_at=split.moved_at)))
    obstacle = observed.routing.why_not_following(roles) or _why_not_resized(observed)
    moved = advance(split, options, observed.now, may_resize=obstacle is None, limit=limit)
    return Step(replace(roles, split=moved), obstacle or _MOVING)


def _roll_back(observed: Observed, options: ClusterUpgradeOptions) -> Step:
    roles = observed.roles
    obstacle = observed.routing.why_not_following(roles)
    if not _dwells(observed):
        roles = replace(roles, split=retreat(roles.split, options, observed.now, may_resize=obstacle is None))
    return Step(roles, obstacle or "traffic is moving back to the active cluster", rolling_back=True)


def _hold(roles: Roles) -> Step:
    how = f"annotate the RayService with {labels.PROMOTE}={roles.pending} or {labels.ABORT}={roles.pending}"
    return Step(roles, f"it serves, and is held; {how}", held=True)


def _is_rolled_back(split: Split, pending: Member) -> bool:
    return split.is_undone and (split.pending == 0 or not pending.head_is_ready)


def _dwells(observed: Observed) -> bool:
    return observed.stepped_at is not None and observed.now < observed.stepped_at + DWELL


def _why_not_resized(observed: Observed) -> str | None:
    """The surge is bounded only once the old cluster has shrunk. One that will not hear holds up nothing."""
    active, capacity = observed.active, observed.roles.split.active
    if (
        active is None
        or capacity == 100
        or active.ledger.rejection
        or not (active.serve or active.is_unheard)
    ):
        return None
    accepted = active.ledger.accepted
    return "the active cluster is giving up capacity" if accepted and accepted.capacity != capacity else None
