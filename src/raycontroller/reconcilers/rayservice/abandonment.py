"""An upgrade that was given up. An annotation on the active cluster keeps it from starting again."""

from datetime import timedelta
from typing import Self

from raycontroller.api import labels
from raycontroller.api.model import Model
from raycontroller.dashboard.serve import DEPLOY_FAILED, UNHEALTHY
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed


class Abandonment(Model):
    cluster: str = ""
    edition: str = ""
    """That of the spec which asked for the cluster. Another one is tried afresh."""
    reason: str = ""
    message: str = ""
    cause: str = ""
    """Ray's words, which would go with the cluster. They may quote the config, so no Event has them."""

    @classmethod
    def of(cls, active: Member | None) -> Self:
        """The last one, or an empty one."""
        annotations = active.resource.meta.annotations if active else {}
        try:
            return cls.model_validate_json(annotations.get(labels.ABANDONED_UPGRADE, "{}"))
        except ValueError:
            return cls()


def reason_to_abandon(blueprint: Blueprint, observed: Observed, obstacle: str | None) -> Abandonment | None:
    """`obstacle` is what keeps the pending cluster from serving."""
    name, pending = observed.roles.pending, observed.pending

    def because(reason: str, why: str) -> Abandonment:
        message = f"Gave up the upgrade to RayCluster {name}, which {why}. The next edit is tried afresh"
        cause = _complaint(pending) if pending else ""
        return Abandonment(
            cluster=name, edition=blueprint.edition, reason=reason, message=message, cause=cause
        )

    if observed.resource.meta.annotations.get(labels.ABORT) == name:
        return because("UpgradeAborted", f"the annotation {labels.ABORT} names")
    seconds = blueprint.service.spec.progress_deadline_seconds
    if not (seconds and pending and obstacle) or pending.is_unheard or pending.ledger.serving_since:
        return None
    since = pending.ledger.changed_at or pending.resource.meta.created
    if observed.now < since + timedelta(seconds=seconds):
        return None
    return because("ProgressDeadlineExceeded", f"did not serve within {seconds} s: {obstacle}")


def _complaint(member: Member) -> str:
    if rejection := member.ledger.rejection:
        return rejection.message
    applications = member.serve.wanted.values() if member.serve else ()
    return next((each.cause for each in applications if each.status in (DEPLOY_FAILED, UNHEALTHY)), "")
