"""A step of the state machine, and which step a failure is."""

from datetime import timedelta
from typing import Literal, NamedTuple

from raycontroller.api.rayjob import Reason, State
from raycontroller.reconcilers.rayjob.observed import Observed

DISRUPTION_WINDOW = timedelta(minutes=10)
"""A failure this soon after an eviction or a preemption is put down to it."""


class Step(NamedTuple):
    state: State
    reason: str = ""
    message: str = ""
    """Empty leaves the word to Ray, or to what the job waits for."""
    counts: Literal["failed", "disrupted"] | None = None
    """The counter in the status that it adds to."""
    ties: bool = False
    """Whether it ties the attempt to the session that last answered."""


def fail(seen: Observed, reason: Reason, message: str = "") -> Step:
    spec, status = seen.spec, seen.status
    if reason != Reason.DEADLINE_EXCEEDED:
        if _was_disrupted(seen) and status.get("disrupted", 0) < spec.disruption_backoff_limit:
            return Step(State.RETRYING, reason, message, "disrupted")
        if reason != Reason.STATUS_CHECK_TIMEOUT and status.get("failed", 0) < spec.backoff_limit:
            return Step(State.RETRYING, reason, message, "failed")
    return Step(State.FAILED, reason, message, "failed")


def _was_disrupted(seen: Observed) -> bool:
    failed_at = seen.ray_job.times.get("endTime", seen.now) if seen.ray_job else seen.now
    return seen.disrupted_at is not None and failed_at - seen.disrupted_at <= DISRUPTION_WINDOW
