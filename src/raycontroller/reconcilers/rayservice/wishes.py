"""Which cluster the spec is meant for, and so what each cluster's Serve should run."""

from raycontroller.reconcilers.rayservice.abandonment import Abandonment
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.delivery import Wish
from raycontroller.reconcilers.rayservice.ledger import Delivery
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed


def wants_new_cluster(blueprint: Blueprint, observed: Observed) -> bool:
    """Whether a new cluster should take the place of the active cluster, if there is one."""
    active = observed.active
    if active is None:
        return True
    is_given_up = Abandonment.of(active).edition == blueprint.edition
    return is_superseded(blueprint, active) and not is_given_up


def keeps_pending(blueprint: Blueprint, observed: Observed) -> bool:
    """Whether the pending cluster is the new cluster that is wanted."""
    pending = observed.pending
    if pending is None or Abandonment.of(observed.active).cluster == pending.name:
        return False
    return wants_new_cluster(blueprint, observed) and blueprint.fits(pending.resource)


def is_superseded(blueprint: Blueprint, active: Member) -> bool:
    """The spec's Serve config and Service template were written for other Pods, and must not reach it."""
    return blueprint.service.upgrades and not blueprint.fits(active.resource)


def wish_for(blueprint: Blueprint, observed: Observed, member: Member) -> Wish:
    config = blueprint.serve_config if isinstance(blueprint.serve_config, Delivery) else None
    split = observed.roles.split if blueprint.service.incremental and observed.roles.upgrading else None
    if member.name == observed.roles.pending:
        is_kept = keeps_pending(blueprint, observed)
        return Wish(config if is_kept else None, split.pending if split else None, warm=True)
    # No capacity is not the same as 100, which would keep `initial_replicas` as a floor for ever.
    capacity = split.active if split and split.active < 100 else None
    return Wish(None if is_superseded(blueprint, member) else config, capacity)
