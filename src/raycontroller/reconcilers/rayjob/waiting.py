"""What a job waits for, in words for its status."""

from raycontroller.api.rayjob import State
from raycontroller.reconcilers.pods import Cause
from raycontroller.reconcilers.raycluster.conditions import READY
from raycontroller.reconcilers.rayjob.observed import Observed
from raycontroller.runtime.conditions import find_condition

CLUSTER_NOT_FOUND = "RayClusterNotFound"
_FOR_OWN_CLUSTER = Cause("WaitingForCluster", "Waiting for the job's RayCluster")


def waiting_for(seen: Observed, state: State) -> Cause | None:
    """`state` is the one that is about to be stored. None where Ray or the step has the word."""
    match state:
        case State.NEW:
            return Cause("Starting", "Starting a new attempt")
        case State.INITIALIZING if seen.state == State.NEW:
            return _FOR_OWN_CLUSTER
        case State.INITIALIZING:
            return _for_valid_spec(seen) or _for_cluster(seen) or _for_ray(seen) or _for_submitter(seen)
        case State.WAITING:
            return Cause("WaitingForJobId", "Waiting for you to submit a job and set spec.jobId to its id")
        case State.RUNNING if seen.result and seen.submitter:
            return Cause("WaitingForSubmitter", f"Waiting until the submitter, {seen.submitter.name}, ends")
        case State.RUNNING:
            return _for_ray(seen) or (None if seen.ray_job or seen.was_submitted else _for_submission(seen))
        case State.RETRYING | State.SUSPENDING:
            return Cause("WaitingForTeardown", f"Waiting until {seen.leftover or 'the last attempt'} is gone")
        case State.SUSPENDED:
            return _for_valid_spec(seen) or Cause("Suspended", "Waiting for spec.suspend to be unset")
    return None


def _for_valid_spec(seen: Observed) -> Cause | None:
    return Cause(seen.invalid.reason, f"Waiting for a valid spec: {seen.invalid}") if seen.invalid else None


def _for_cluster(seen: Observed) -> Cause | None:
    if seen.cluster is None:
        if selected := seen.spec.selected_cluster:
            return Cause(CLUSTER_NOT_FOUND, f"Waiting for RayCluster {selected}, which does not exist")
        return _FOR_OWN_CLUSTER
    if seen.cluster_ready:
        return None
    waiting = f"Waiting for RayCluster {seen.cluster.name}"
    ready = find_condition(seen.cluster.status, READY)
    if ready and not ready.status:
        return Cause(ready.reason, f"{waiting}: {ready.reason}: {ready.message}")
    return Cause("WaitingForCluster", f"{waiting} to be ready")


def _for_ray(seen: Observed) -> Cause | None:
    return Cause("WaitingForDashboard", f"Waiting for Ray: {seen.silence}") if seen.silence else None


def _for_submitter(seen: Observed) -> Cause:
    if seen.view is None:
        return Cause("WaitingForDashboard", "Waiting for the first answer from Ray")
    return Cause("WaitingForSubmitter", "Waiting for the submitter to be created")


def _for_submission(seen: Observed) -> Cause:
    job = f"job {seen.status.get('jobId') or seen.spec.job_id}"
    if submitter := seen.submitter:
        message = f"Waiting for {submitter.name} to submit {job}: {submitter.trouble}"
        return Cause("WaitingForSubmitter", message.removesuffix(": "))
    return _for_valid_spec(seen) or Cause("WaitingForSubmission", f"Waiting for Ray to have {job}")
