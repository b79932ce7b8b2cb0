"""What the operator reports about a RayCronJob."""

from pydantic import Field

from raycontroller.api.model import Condition, Int64, Model, Time, keyed_by


class JobReference(Model):
    api_version: str = Field("", description="`ray.io/v1`.")
    kind: str = Field("", description="`RayJob`.")
    namespace: str = Field("", description="Namespace of the RayJob.")
    name: str = Field("", description="Name of the RayJob.")
    uid: str = Field("", description="UID of the RayJob.")


class RayCronJobStatus(Model):
    conditions: tuple[Condition, ...] = Field(
        (),
        description="`Ready` says whether ticks give jobs, and when the next one is or what it waits for.",
        json_schema_extra=keyed_by("type"),
    )
    active: tuple[JobReference, ...] = Field((), description="The newest 100 of its unfinished RayJobs.")
    last_schedule_time: Time | None = Field(None, description="The last tick that has its RayJob.")
    last_successful_time: Time | None = Field(None, description="When one of its RayJobs last succeeded.")
    observed_generation: Int64 = Field(0, description="The `metadata.generation` that this status is about.")
