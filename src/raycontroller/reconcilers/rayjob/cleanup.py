"""What is removed after a job has finished, and when. No I/O and no clock."""

from datetime import datetime
from typing import get_args

from raycontroller.api.rayjob import FINISHED, Policy, State
from raycontroller.reconcilers.rayjob.observed import LOG_GRACE, Observed
from raycontroller.reconcilers.rayjob.stopping import STOP_GRACE


def schedule(seen: Observed) -> list[tuple[datetime, Policy]]:
    """An invalid spec gives none, since the part that is wrong may be the one that says to keep something."""
    if seen.invalid or seen.state not in FINISHED:
        return []
    timed = ((seen.after("endTime", max(ttl, _hold(seen))), policy) for ttl, policy in _policies(seen))
    return [(moment, policy) for moment, policy in timed if moment]


def due_policy(seen: Observed) -> Policy:
    """The strongest of those that are due."""
    due = (policy for moment, policy in schedule(seen) if seen.is_past(moment))
    return max(due, key=get_args(Policy).index, default="DeleteNone")


def submitter_expiry(seen: Observed) -> datetime | None:
    """When to end a submitter Job that still runs, since it could wait for ever or submit too late."""
    if seen.job is None or seen.job.succeeded is not None or seen.job.has_deadline:
        return None
    if not (seen.resource.deleting or seen.state in FINISHED):
        return None
    if not seen.has_foreign_submitter:
        grace = seen.settings.rayjob_transition_grace_seconds
        return seen.after("endTime", grace) if seen.was_submitted else seen.now
    if seen.may_be_running:
        return None if seen.was_submitted else seen.now
    # It needs no permit, so it would submit a lost job to the next head.
    is_lost = seen.tie and seen.state == State.FAILED and "endTime" not in seen.status.get("rayJobInfo", {})
    return seen.now if is_lost else None


def _policies(seen: Observed) -> list[tuple[int, Policy]]:
    spec, strategy = seen.spec, seen.spec.deletion_strategy
    if strategy and strategy.deletion_rules:
        results = (seen.status.get("jobStatus"), seen.state)
        return [
            (rule.condition.ttl_seconds, rule.policy)
            for rule in strategy.deletion_rules
            if (rule.condition.job_status or rule.condition.job_deployment_status) in results
        ]
    if strategy:
        chosen = strategy.on_success if seen.state == State.COMPLETE else strategy.on_failure
        return [(spec.ttl_seconds_after_finished, chosen.policy)] if chosen and chosen.policy else []
    if not spec.shutdown_after_job_finishes:
        return []
    deletes_self = seen.settings.delete_rayjob_after_job_finishes and not spec.cluster_selector
    return [(spec.ttl_seconds_after_finished, "DeleteSelf" if deletes_self else "DeleteCluster")]


def _hold(seen: Observed) -> float:
    """Seconds after the end for which the job may still shut down, or its log still be printed."""
    if seen.may_be_running:
        return STOP_GRACE
    is_printing = seen.submitter and seen.submitter.active and seen.submitter.ticket and seen.head
    return LOG_GRACE if is_printing and seen.status.get("rayJobInfo", {}).get("endTime") else 0
