"""Makes sure that a job which we have given up on does not run on."""

from raycontroller.api.rayjob import FINISHED, State
from raycontroller.reconcilers.rayjob.observed import Observed
from raycontroller.reconcilers.rayjob.view import STOP

STOP_GRACE = 10.0
"""Seconds to wait for the job's end where it will come anyway. Ray kills 3 s after it asks."""


def must_stop(seen: Observed) -> bool:
    """A cluster that is torn down takes its job along, so that needs no request."""
    leaves_cluster = seen.state in (State.RETRYING, State.SUSPENDING) and seen.shares_cluster
    return seen.may_be_running and (seen.resource.deleting or seen.state in FINISHED or leaves_cluster)


def has_stopped(seen: Observed) -> bool:
    """Whether the job has ended, or can never start."""
    if seen.result or seen.loss:
        return True
    has_sidecar = seen.has_sidecar and seen.submitter is not None and seen.submitter.active
    is_permitted = seen.view is not None and seen.view.permitted
    may_come = (
        seen.writing
        or (has_sidecar and is_permitted)
        or (seen.job is not None and seen.job.succeeded is None)
        or any(pod.state.death is None for pod in seen.submitter_pods)
    )
    return seen.is_unsubmitted and not may_come


def patience(seen: Observed) -> float:
    """Seconds for which to keep trying."""
    was_heard = STOP in seen.written and seen.written[STOP] is None
    if seen.resource.deleting and (was_heard or not seen.shares_cluster):
        return STOP_GRACE
    return seen.settings.rayjob_status_check_timeout_seconds
