"""What the operator reports about a RayJob."""

from enum import StrEnum

from pydantic import Field

from raycontroller.api.model import Condition, Int32, Int64, Model, Time, keyed_by, stored_default
from raycontroller.api.raycluster import RayClusterStatus


class State(StrEnum):
    """The values of `jobDeploymentStatus`."""

    NEW = ""
    VALIDATION_FAILED = "ValidationFailed"
    INITIALIZING = "Initializing"
    WAITING = "Waiting"
    RUNNING = "Running"
    RETRYING = "Retrying"
    SUSPENDING = "Suspending"
    SUSPENDED = "Suspended"
    COMPLETE = "Complete"
    FAILED = "Failed"


FINISHED = (State.COMPLETE, State.FAILED)


class Reason(StrEnum):
    APP_FAILED = "AppFailed"
    DEADLINE_EXCEEDED = "DeadlineExceeded"
    PRE_RUNNING_DEADLINE_EXCEEDED = "PreRunningDeadlineExceeded"
    STATUS_CHECK_TIMEOUT = "JobStatusCheckTimeoutExceeded"
    SUBMISSION_FAILED = "SubmissionFailed"
    SUBMITTER_OUTLASTED_GRACE = "JobDeploymentStatusTransitionGracePeriodExceeded"
    VALIDATION_FAILED = "ValidationFailed"


class RayJobInfo(Model):
    start_time: Time | None = Field(None, description="When Ray accepted the job.")
    end_time: Time | None = Field(None, description="When Ray saw the job end.")


class RayJobStatus(Model):
    conditions: tuple[Condition, ...] = Field(
        (),
        description="`Complete`, `Failed` and `Suspended`, and `Stalled` while something needs a person.",
        json_schema_extra=keyed_by("type"),
    )
    job_deployment_status: str = Field(
        "", description=f"The state: {', '.join(f'`{state}`' for state in State if state)}."
    )
    job_status: str = Field(
        "", description="The job's status in Ray: `PENDING`, `RUNNING`, `SUCCEEDED`, `FAILED` or `STOPPED`."
    )
    reason: str = Field("", description="Why the job or its last attempt failed, in one word.")
    message: str = Field("", description="What the job waits for, why it failed, or Ray's own message.")
    job_id: str = Field("", description="Ray's submission id for this attempt.")
    ray_cluster_name: str = Field("", description="The RayCluster of this attempt.")
    dashboard_url: str = Field(
        "", alias="dashboardURL", description="Host and port of that cluster's dashboard."
    )
    start_time: Time | None = Field(None, description="When this attempt began. Deadlines count from it.")
    end_time: Time | None = Field(None, description="When the job became Complete or Failed.")
    ray_job_info: RayJobInfo = Field(RayJobInfo(), description="Ray's own times.")
    succeeded: Int32 = stored_default(0, description="1 once the job has succeeded.")
    failed: Int32 = stored_default(0, description="Failed attempts that count against `backoffLimit`.")
    disrupted: Int32 = Field(0, description="Failed attempts that count against `disruptionBackoffLimit`.")
    last_disruption_time: Time | None = Field(
        None,
        description="When a Pod of this attempt was last evicted or preempted. "
        "Kept only with `disruptionBackoffLimit`.",
    )
    job_status_check_failure_start_time: Time | None = Field(
        None, description="Since when Ray has not told the job's status."
    )
    ray_cluster_status: RayClusterStatus = Field(
        RayClusterStatus(),
        description="A copy of the cluster's status. Its added condition `RaySession` names the Ray session "
        "that this attempt is tied to.",
    )
    observed_generation: Int64 = Field(0, description="The `metadata.generation` that this status is about.")
