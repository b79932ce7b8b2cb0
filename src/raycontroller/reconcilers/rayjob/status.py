"""A RayJob's status after a step. No I/O and no clock."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from raycontroller.api.rayjob import FINISHED, State
from raycontroller.informers.names import random_suffix
from raycontroller.kube.objects import Manifest, format_time
from raycontroller.manifests.rayjob.children import dashboard_url
from raycontroller.reconcilers.pods import Cause
from raycontroller.reconcilers.rayjob.observed import IN_AN_ATTEMPT, Observed
from raycontroller.reconcilers.rayjob.session import released, tied, with_tie
from raycontroller.reconcilers.rayjob.steps import Step
from raycontroller.reconcilers.rayjob.waiting import CLUSTER_NOT_FOUND, waiting_for
from raycontroller.runtime.conditions import STALLED, Condition, render_conditions
from raycontroller.runtime.failures import Failure

MAX_MESSAGE = 24_000
"""Ray's message for a failed job ends with up to 20,000 characters of its log."""

_LAST_WAIT = re.compile(r"\nWaiting until .*\Z")
_OUTLIVE_AN_ATTEMPT = ("succeeded", "failed", "disrupted", "startTime")
_BETWEEN_ATTEMPTS = (State.NEW, State.SUSPENDED)


@dataclass(frozen=True)
class Report:
    seen: Observed
    step: Step
    failure: Failure | None = None
    releases: bool = False
    """Whether there is nothing more to stop."""

    def status(self, conditions: list[Manifest]) -> Manifest:
        """`conditions` are the last ones, which an older CRD does not store."""
        seen, state = self.seen, self.step.state
        status = {"succeeded": 0, "failed": 0, **self._base(), **self._of_ray(), "jobDeploymentStatus": state}
        if state != seen.state:
            status |= self._on_entry(status)
        if state == State.RUNNING and self._takes_users_id():
            status["jobId"] = seen.spec.job_id
        cause = self._cause()
        status["message"] = self._message(status, cause)
        generation = status["observedGeneration"] = seen.resource.meta.generation
        status["conditions"] = render_conditions(
            self._conditions(status, cause), {"conditions": conditions}, generation, seen.now
        )
        return {key: value for key, value in status.items() if value or value == 0}

    def warning(self) -> Failure | None:
        """What is in the way and needs a person, for an Event."""
        seen = self.seen
        if seen.invalid:
            return Failure(seen.invalid.reason, "Validate", str(seen.invalid))
        cause = self._cause()
        if cause and cause.reason == CLUSTER_NOT_FOUND and seen.state == State.INITIALIZING:
            return Failure(cause.reason, "Select", cause.message)
        return self.failure

    def _base(self) -> Manifest:
        seen = self.seen
        if self.step.state in _BETWEEN_ATTEMPTS and self.step.state != seen.state:
            return {key: seen.status[key] for key in _OUTLIVE_AN_ATTEMPT if key in seen.status}
        status = dict(seen.status)
        mirrored = status.get("rayClusterStatus", {})
        if seen.state in IN_AN_ATTEMPT:
            mirrored = seen.cluster.status if seen.cluster else mirrored
            status["jobStatusCheckFailureStartTime"] = self._silent_since()
            if seen.disrupted_at and seen.spec.disruption_backoff_limit:
                status["lastDisruptionTime"] = format_time(seen.disrupted_at)
            if seen.cluster_facts and self.step.state in (State.WAITING, State.RUNNING):
                status["dashboardURL"] = dashboard_url(seen.cluster_facts)
        return status | {"rayClusterStatus": with_tie(mirrored, self._tie(), seen.status, seen.now)}

    def _takes_users_id(self) -> bool:
        """An id that Ray lacks may be a typo, or left over from before a suspension."""
        seen = self.seen
        is_open = (
            seen.spec.submission_mode == "InteractiveMode" and seen.is_unsubmitted and not seen.submitter
        )
        return bool(seen.spec.job_id) and (seen.state == State.WAITING or is_open)

    def _silent_since(self) -> str | None:
        seen, since = self.seen, self.seen.status.get("jobStatusCheckFailureStartTime")
        if seen.needs_ray and seen.silence:
            return str(since or format_time(seen.now))
        return since if seen.needs_ray and seen.answer is None else None

    def _tie(self) -> Condition | None:
        seen, tie = self.seen, self.seen.tie
        # The user or KubeRay submitted the job of a Running RayJob that has no tie.
        if tie is None and seen.view and (self.step.ties or seen.state == State.RUNNING):
            tie = tied(seen.view.session)
        elif tie is None and seen.state == State.RUNNING and self.step.state != State.RUNNING:
            # Ray has not named its session, but the status must still say that the job may be running.
            tie = tied("")
        # A release ends the polling, so it must not come before Running has stored the result.
        has_result = seen.result and seen.state != State.INITIALIZING
        is_over = self.releases or has_result or (seen.loss and self.step.state not in IN_AN_ATTEMPT)
        return released(tie.message) if tie and is_over else tie

    def _of_ray(self) -> Manifest:
        seen, job = self.seen, self.seen.ray_job
        if (
            not seen.may_be_running
            or seen.state == State.INITIALIZING
            or self.step.state in _BETWEEN_ATTEMPTS
        ):
            return {}
        if job:
            times = {name: format_time(moment) for name, moment in job.times.items()}
            return {"jobStatus": job.status, "rayJobInfo": times}
        if seen.loss and seen.was_submitted and (self.step.counts or seen.state in FINISHED):
            return {"jobStatus": "FAILED" if self.step.counts else "STOPPED"}
        return {}

    def _on_entry(self, status: Manifest) -> Manifest:
        seen, step, spec = self.seen, self.step, self.seen.spec
        fields: Manifest = {"reason": step.reason}
        if step.counts:
            fields[step.counts] = status.get(step.counts, 0) + 1
        if step.state == State.INITIALIZING:
            name = seen.resource.name
            fields["startTime"] = format_time(seen.now)
            fields["rayClusterName"] = spec.selected_cluster or f"{name}-{random_suffix()}"
            if spec.submission_mode != "InteractiveMode":
                fields["jobId"] = spec.job_id or f"{name}-{random_suffix()}"
        if step.state in FINISHED:
            fields["endTime"] = format_time(seen.now)
        if step.state == State.COMPLETE and seen.result == "SUCCEEDED":
            fields["succeeded"] = status["succeeded"] + 1
        return fields

    def _cause(self) -> Cause | None:
        if self.failure and self.step.state in IN_AN_ATTEMPT and not self.seen.was_submitted:
            return Cause(self.failure.reason, self.failure.message)
        return waiting_for(self.seen, self.step.state)

    def _message(self, status: Manifest, cause: Cause | None) -> str:
        seen, state = self.seen, self.step.state
        if state == State.VALIDATION_FAILED:
            return str(seen.invalid)
        said = self.step.message or _LAST_WAIT.sub("", status.get("message", ""))
        if not self.step.message and seen.state == State.RUNNING and seen.ray_job:
            said = (seen.ray_job.message or "")[:MAX_MESSAGE]
        if cause and (state == State.RETRYING or (state == State.RUNNING and seen.result)):
            # How the attempt ended stays in front.
            return f"{said}\n{cause.message}"
        return cause.message if cause else said

    def _conditions(self, status: Manifest, cause: Cause | None) -> Iterator[Condition]:
        seen, state = self.seen, self.step.state
        if state == State.COMPLETE:
            yield Condition("Complete", True, status.get("jobStatus", "Complete").title())
        else:
            yield Condition("Complete", False, *(cause or (state, "")))
        if state in (State.FAILED, State.VALIDATION_FAILED):
            yield Condition("Failed", True, status.get("reason", ""), status["message"])
        else:
            yield Condition("Failed", False, "NotFailed")
        is_suspended = state == State.SUSPENDED
        yield Condition(
            "Suspended", is_suspended, state if seen.spec.suspend or is_suspended else "NotSuspended"
        )
        if seen.invalid:
            yield Condition(STALLED, True, seen.invalid.reason, str(seen.invalid))
        elif self.failure:
            yield Condition(STALLED, True, self.failure.reason, self.failure.message)
