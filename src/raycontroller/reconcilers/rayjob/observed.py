"""A RayJob, its children and Ray's last answer at one moment: all that decisions are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from raycontroller.api import labels
from raycontroller.api.rayjob import RayJobSpec, State
from raycontroller.api.resources import RAY_JOBS
from raycontroller.api.validation import InvalidSpec
from raycontroller.api.validation.salvage import salvage_field
from raycontroller.dashboard.jobs import ENDED, JobInfo
from raycontroller.dashboard.transport import DashboardError, Head
from raycontroller.kube.objects import Manifest, parse_time
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.rayjob.attempt import Attempt
from raycontroller.manifests.rayjob.submitter import ticket
from raycontroller.manifests.scheduling.kueue import was_admitted_as
from raycontroller.reconcilers.objects import Job, RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.rayjob.session import find_tie
from raycontroller.reconcilers.rayjob.submitters import Submitter, job_submitter, sidecar_submitter
from raycontroller.reconcilers.rayjob.view import SUBMIT, View
from raycontroller.runtime.conditions import Condition
from raycontroller.settings import Settings

IN_AN_ATTEMPT = (State.INITIALIZING, State.WAITING, State.RUNNING)

LOG_GRACE = 30
"""Seconds that a submitter gets to print the end of the log, before its cluster may go."""


@dataclass(frozen=True)
class Observed:
    resource: RayObject
    spec: RayJobSpec
    """Of an invalid spec, only what could be salvaged."""
    now: datetime
    settings: Settings
    invalid: InvalidSpec | None = None

    cluster: RayObject | None = None
    """The one that the status names, whoever owns it."""
    cluster_facts: Cluster | None = None
    """What its spec says. None also if that is unreadable."""
    head_pod: Pod | None = None
    head: Head | None = None
    """Only while that Pod runs."""
    own_clusters: Sequence[RayObject] = ()
    ray_pod: Pod | None = None
    """Any Pod with the cluster's name, which may outlive the cluster."""
    disrupted_at: datetime | None = None

    job: Job | None = None
    """The submitter's, if it is ours."""
    submitter_pods: Sequence[Pod] = ()

    answer: View | DashboardError | None = None
    """None until Ray has answered, and while it is not asked."""
    written: Mapping[str, DashboardError | None] = field(default_factory=dict)
    """How our last SUBMIT and STOP ended. None is a success."""
    writing: bool = False
    """Whether one of those is under way."""

    # The RayJob

    @property
    def status(self) -> Manifest:
        return self.resource.status

    @cached_property
    def state(self) -> State:
        stored = self.status.get("jobDeploymentStatus", "")
        # For a state from a later release, following the job is what loses nothing.
        return State(stored) if stored in tuple(State) else State.RUNNING

    @property
    def is_queued(self) -> bool:
        """Whether Kueue admits it. Kueue also suspends the children of a job that has no quota."""
        return labels.KUEUE_QUEUE in self.resource.meta.labels or self.is_admitted

    @property
    def is_admitted(self) -> bool:
        """Whether Kueue has let it have a running cluster."""
        template = self.resource.spec.get("rayClusterSpec", {})
        return was_admitted_as(RAY_JOBS, template) and not salvage_field(template, "suspend", default=False)

    @property
    def attempt(self) -> Attempt:
        names = self.status.get("jobId", ""), self.status.get("rayClusterName", "")
        return Attempt(self.resource.meta, self.spec, *names)

    def after(self, field: str, seconds: float | None) -> datetime | None:
        """The moment that is `seconds` after a time in the status."""
        moment = parse_time(self.status.get(field))
        return moment + timedelta(seconds=seconds) if moment and seconds is not None else None

    def is_past(self, moment: datetime | None) -> bool:
        return moment is not None and moment <= self.now

    @property
    def deadline(self) -> datetime | None:
        return self.after("startTime", self.spec.active_deadline_seconds)

    @property
    def pre_running_deadline(self) -> datetime | None:
        return self.after("startTime", self.spec.pre_running_deadline_seconds)

    @property
    def silence_deadline(self) -> datetime | None:
        return self.after("jobStatusCheckFailureStartTime", self.settings.rayjob_status_check_timeout_seconds)

    @property
    def submitter_deadline(self) -> datetime | None:
        """Until when the result waits for a submitter that still runs after the job's end.

        Ours only prints the log. People go straight to that after a failure, and a sidecar's goes with the
        cluster. Kueue suspends the Job of a finished RayJob, which deletes a running Pod and its log.
        """
        stored = parse_time(self.status.get("rayJobInfo", {}).get("endTime"))
        ended = stored or (self.ray_job.times.get("endTime") if self.ray_job else None)
        if not (ended and self.submitter and self.submitter.active):
            return None
        seconds = self.settings.rayjob_transition_grace_seconds
        if self.submitter.ticket:
            if self.result != "FAILED" and not self.has_sidecar and not self.is_queued:
                return None
            seconds = min(seconds, LOG_GRACE)
        return ended + timedelta(seconds=seconds)

    # Its children

    @property
    def shares_cluster(self) -> bool:
        return self.cluster is not None and not self.resource.controls(self.cluster)

    @property
    def has_sidecar(self) -> bool:
        mode = self.cluster and self.cluster.meta.labels.get(labels.SUBMISSION_MODE)
        return mode == "SidecarMode" and not self.shares_cluster

    @cached_property
    def submitter(self) -> Submitter | None:
        if self.cluster and self.has_sidecar:
            return sidecar_submitter(self.cluster, self.head_pod, self.settings)
        return job_submitter(self.job, self.submitter_pods) if self.job else None

    @property
    def has_foreign_submitter(self) -> bool:
        """Whether its program is the user's or KubeRay's."""
        return self.submitter is not None and not self.submitter.ticket

    @property
    def has_current_submitter(self) -> bool:
        """Whether it is ours, and runs what the spec says now."""
        return self.submitter is not None and self.submitter.ticket == ticket(self.attempt)

    @property
    def cluster_ready(self) -> bool:
        """A sidecar does not wait for workers."""
        if self.cluster is None or self.cluster.deleting or self.cluster_facts is None:
            return False
        if self.has_sidecar and self.head_pod and (self.head_pod.serving or self.head_pod.state.exits):
            return True
        return self.cluster.status.get("state") == "ready"

    @property
    def leftover(self) -> str | None:
        """Something of this attempt that still exists."""
        if self.own_clusters:
            return f"RayCluster {self.own_clusters[0].name}"
        if self.job:
            return f"Job {self.job.name}"
        pods = [*self.submitter_pods, *([self.ray_pod] if self.ray_pod and not self.shares_cluster else [])]
        if pods:
            return f"Pod {pods[0].name}"
        return f"Ray job {self.attempt.job_id}" if self.shares_cluster and self.may_be_running else None

    # Ray

    @cached_property
    def tie(self) -> Condition | None:
        """Its message is the name of the attempt's Ray session. See session.py."""
        return find_tie(self.status)

    @property
    def view(self) -> View | None:
        """Ray's answer, unless it comes from another session than the attempt's."""
        if not isinstance(self.answer, View):
            return None
        return None if self.tie and self.tie.message not in ("", self.answer.session) else self.answer

    @property
    def ray_job(self) -> JobInfo | None:
        return self.view.job if self.view else None

    @property
    def was_submitted(self) -> bool:
        return bool(self.status.get("jobStatus"))

    @property
    def is_unsubmitted(self) -> bool:
        """Whether Ray itself says so. `not was_submitted` also holds while we have not heard."""
        return self.view is not None and self.view.job is None and not self.was_submitted

    @property
    def result(self) -> str | None:
        seen = (self.status.get("jobStatus"), self.ray_job.status if self.ray_job else None)
        return next((status for status in seen if status in ENDED), None)

    @property
    def may_be_running(self) -> bool:
        """Going by the stored status. A job that KubeRay started has no tie at first."""
        holds = self.tie.status if self.tie else self.state == State.RUNNING
        return bool(holds) and self.status.get("jobStatus") not in ENDED

    @cached_property
    def loss(self) -> str | None:
        """Why Ray cannot have the job any more."""
        name = self.attempt.cluster_name
        if self.cluster is None or self.cluster.deleting:
            return f"RayCluster {name} was deleted"
        if self.cluster_facts and self.cluster_facts.spec.suspended:
            return f"RayCluster {name} was suspended"
        facts = self.cluster_facts
        comes_back = not facts or (
            facts.fault_tolerant and not facts.is_annotated(labels.DISABLE_HEAD_RESTART)
        )
        if self.head is None and not comes_back:
            return f"the head Pod of RayCluster {name} has ended"
        if isinstance(self.answer, View) and self.view is None:
            return f"the head of RayCluster {name} restarted without its state"
        if self.view and self.view.job is None and self.was_submitted:
            return "Ray no longer knows the job"
        return None

    @property
    def silence(self) -> str | None:
        """What keeps us from learning the job's status, or from submitting it."""
        if self.head is None:
            return "there is no running head Pod"
        if isinstance(self.answer, DashboardError):
            return str(self.answer)
        refusal = self.written.get(SUBMIT)
        if refusal and self.view and self.is_unsubmitted and not self.view.permitted:
            return f"the submission failed: {refusal}"
        return None

    @property
    def needs_ray(self) -> bool:
        if self.state == State.INITIALIZING and self.tie is None:
            return self.cluster_ready and self.spec.submission_mode != "InteractiveMode"
        return self.may_be_running
