"""The state machine. No I/O and no clock: a step is stored first, and only a stored state has effects."""

from collections.abc import Callable, Mapping, Sequence

from raycontroller.api.rayjob import Reason, State
from raycontroller.api.validation.job import check_job_id
from raycontroller.api.validation.names import is_subdomain
from raycontroller.dashboard.client import Refusal
from raycontroller.reconcilers.rayjob.observed import Observed
from raycontroller.reconcilers.rayjob.steps import Step, fail
from raycontroller.reconcilers.rayjob.view import SUBMIT

type Rule = Callable[[Observed], Step | None]


def rules() -> Mapping[State, Sequence[Rule]]:
    """In each state the first rule that gives a step wins. Complete and Failed are final."""
    given_up = (suspended, evicted, past_deadline, past_pre_running_deadline)
    return {
        State.NEW: (invalid, begun),
        State.VALIDATION_FAILED: (mended,),
        State.INITIALIZING: (
            under_way,
            *given_up,
            garbled,
            retargeted,
            unsubmittable,
            silent,
            id_taken,
            ready,
        ),
        State.WAITING: (*given_up, cluster_gone, id_given),
        State.RUNNING: (
            not_asked_yet,
            ended,
            suspended,
            evicted,
            lost,
            past_deadline,
            never_submitted,
            silent,
        ),
        State.RETRYING: (torn_down(State.NEW),),
        State.SUSPENDING: (torn_down(State.SUSPENDED),),
        State.SUSPENDED: (resumed,),
    }


def decide(seen: Observed) -> Step:
    steps = (rule(seen) for rule in rules().get(seen.state, ()))
    return next(filter(None, steps), Step(seen.state))


# Before an attempt


def invalid(seen: Observed) -> Step | None:
    return (
        Step(State.VALIDATION_FAILED, Reason.VALIDATION_FAILED, str(seen.invalid)) if seen.invalid else None
    )


def begun(seen: Observed) -> Step:
    return Step(State.INITIALIZING)


def mended(seen: Observed) -> Step | None:
    return None if seen.invalid else Step(State.NEW)


def resumed(seen: Observed) -> Step | None:
    return None if seen.spec.suspend or seen.invalid else Step(State.NEW)


# Getting ready


def under_way(seen: Observed) -> Step | None:
    """A submitter that is not ours waits for no permit, so its job may even have ended by now."""
    could_submit = seen.tie or (seen.cluster_ready and seen.head)
    return Step(State.RUNNING) if seen.has_foreign_submitter and could_submit else None


def garbled(seen: Observed) -> Step | None:
    """Whoever may write the status chooses the names that children are built from."""
    attempt = seen.attempt
    if seen.invalid or seen.has_foreign_submitter:
        return None
    has_id = attempt.job_id or seen.spec.submission_mode == "InteractiveMode" or not seen.tie
    if has_id and is_subdomain(attempt.cluster_name) and not any(check_job_id(attempt.job_id)):
        return None
    return Step(State.RETRYING, message="The status has an unusable name or id, so the attempt starts over")


def retargeted(seen: Observed) -> Step | None:
    """An edit that the children of this attempt cannot follow, while nothing can have run yet."""
    spec, attempt = seen.spec, seen.attempt
    if seen.invalid or seen.tie or seen.has_foreign_submitter:
        return None
    if spec.selected_cluster:
        fits = attempt.cluster_name == spec.selected_cluster
    else:
        fits = attempt.cluster_name.startswith(f"{attempt.meta.name}-") and not seen.shares_cluster
        fits &= seen.cluster is None or seen.has_sidecar == (spec.submission_mode == "SidecarMode")
    if spec.submission_mode != "InteractiveMode":
        fits &= bool(attempt.job_id) and spec.job_id in ("", attempt.job_id)
    if seen.has_sidecar:
        fits &= seen.has_current_submitter
    return None if fits else Step(State.RETRYING, message="The spec was edited, so the attempt starts over")


def unsubmittable(seen: Observed) -> Step | None:
    spec, submitter = seen.spec, seen.submitter
    if seen.has_foreign_submitter or spec.has_own_command or seen.invalid:
        return None
    if seen.needs_ray and not spec.entrypoint.strip():
        # Ray would run an empty shell, and call that a success.
        return fail(seen, Reason.SUBMISSION_FAILED, "spec.entrypoint is empty; give the command to run")
    return _submission_failed(seen) if submitter and submitter.succeeded is False else None


def id_taken(seen: Observed) -> Step | None:
    """The result of that job would not be the result of this one."""
    if seen.ray_job and seen.tie is None:
        message = (
            f"The cluster already has a job with the id {seen.attempt.job_id}; change or remove spec.jobId"
        )
        return fail(seen, Reason.SUBMISSION_FAILED, message)
    return None


def ready(seen: Observed) -> Step | None:
    """The tie is stored before anything may submit.

    Our own submitter and HTTPMode wait for Running, so one step does both. A user's submitter waits for
    nothing, so the tie comes first, then its Job, and then `under_way` gives Running.
    """
    spec = seen.spec
    if seen.invalid:
        return None
    if seen.tie:
        return Step(State.RUNNING) if not spec.has_own_command or seen.loss else None
    if not seen.cluster_ready:
        return None
    if spec.submission_mode == "InteractiveMode":
        return Step(State.WAITING)
    if seen.view is None:
        return None
    if spec.submission_mode != "K8sJobMode":
        return Step(State.RUNNING, ties=True)
    if spec.has_own_command:
        return None if seen.submitter else Step(State.INITIALIZING, ties=True)
    return Step(State.RUNNING, ties=True) if seen.has_current_submitter else None


def id_given(seen: Observed) -> Step | None:
    return Step(State.RUNNING) if seen.spec.job_id else None


def cluster_gone(seen: Observed) -> Step | None:
    return lost(seen) if seen.cluster is None else None


# Running


def not_asked_yet(seen: Observed) -> Step | None:
    """Ray's word comes first: the job may have ended while no operator was there to see it."""
    is_asking = seen.head is not None and seen.answer is None and seen.result is None
    return Step(State.RUNNING) if is_asking else None


def ended(seen: Observed) -> Step | None:
    if seen.result is None:
        return None
    deadline = seen.submitter_deadline
    if deadline and not (seen.is_past(deadline) or seen.spec.suspend or seen.loss):
        return Step(State.RUNNING)
    outlasted = seen.is_past(deadline) and seen.has_foreign_submitter
    if seen.result == "FAILED":
        return fail(seen, Reason.SUBMITTER_OUTLASTED_GRACE if outlasted else Reason.APP_FAILED)
    return Step(State.COMPLETE, Reason.SUBMITTER_OUTLASTED_GRACE if outlasted else "")


def lost(seen: Observed) -> Step | None:
    return fail(seen, Reason.APP_FAILED, f"The attempt was lost: {seen.loss}") if seen.loss else None


def never_submitted(seen: Observed) -> Step | None:
    if not seen.is_unsubmitted:
        return None
    refusal = seen.written.get(SUBMIT)
    if isinstance(refusal, Refusal) and refusal.code == 400:
        return fail(seen, Reason.SUBMISSION_FAILED, f"Ray refused the job: {refusal}")
    if (
        seen.submitter is None
        and seen.spec.submission_mode in ("K8sJobMode", "SidecarMode")
        and not seen.invalid
    ):
        return fail(seen, Reason.SUBMISSION_FAILED, "The submitter was deleted before it submitted the job")
    if seen.submitter is None or seen.submitter.active:
        return None
    if seen.submitter.succeeded:
        message = f"The submitter, {seen.submitter.name}, ended without submitting job {seen.attempt.job_id}"
        return fail(seen, Reason.APP_FAILED, message)
    return _submission_failed(seen)


def silent(seen: Observed) -> Step | None:
    if seen.needs_ray and seen.silence and seen.is_past(seen.silence_deadline):
        seconds = seen.settings.rayjob_status_check_timeout_seconds
        message = f"Ray did not tell the job's status for {seconds} s: {seen.silence}"
        return fail(seen, Reason.STATUS_CHECK_TIMEOUT, message)
    return None


# Giving up


def suspended(seen: Observed) -> Step | None:
    return Step(State.SUSPENDING) if seen.spec.suspend else None


def evicted(seen: Observed) -> Step | None:
    """Kueue can suspend the cluster before the job, which is no failure. It never resumes the cluster."""
    is_stopped = seen.cluster_facts and seen.cluster_facts.spec.suspend and not seen.shares_cluster
    # Before it has run, the cluster may be waiting in a queue of its own, or be suspended by its template.
    is_kueues_doing = seen.is_queued if seen.state == State.RUNNING else seen.is_admitted
    return Step(State.SUSPENDING) if is_stopped and is_kueues_doing else None


def past_deadline(seen: Observed) -> Step | None:
    message = f"The job did not finish within activeDeadlineSeconds ({seen.spec.active_deadline_seconds})"
    return fail(seen, Reason.DEADLINE_EXCEEDED, message) if seen.is_past(seen.deadline) else None


def past_pre_running_deadline(seen: Observed) -> Step | None:
    if not seen.is_past(seen.pre_running_deadline):
        return None
    message = (
        f"The job was not running within preRunningDeadlineSeconds ({seen.spec.pre_running_deadline_seconds})"
    )
    return fail(seen, Reason.PRE_RUNNING_DEADLINE_EXCEEDED, f"{message}. {seen.status.get('message', '')}")


def torn_down(then: State) -> Rule:
    """Two attempts must never write one checkpoint, so even the last Pod has to be gone."""
    return lambda seen: None if seen.leftover else Step(then)


def _submission_failed(seen: Observed) -> Step:
    assert seen.submitter
    message = f"The submitter, {seen.submitter.name}, failed before it submitted the job; see its log"
    return fail(seen, Reason.SUBMISSION_FAILED, f"{message}. {seen.submitter.trouble}".removesuffix(". "))
