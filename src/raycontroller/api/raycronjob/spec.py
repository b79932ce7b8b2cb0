"""What a user asks of a RayCronJob."""

from typing import Literal

from pydantic import Field

from raycontroller.api.model import Model
from raycontroller.api.rayjob import RayJobSpec


class RayCronJobSpec(Model):
    schedule: str = Field(
        description="When to start a RayJob: five cron fields, a word such as `@daily`, or `@every 1h30m`."
    )
    time_zone: str | None = Field(
        None,
        description="The IANA zone, such as `Europe/Paris`, that the schedule is read in. "
        "Unset, it is the operator's.",
        json_schema_extra={"minLength": 1},
    )
    job_template: RayJobSpec = Field(description="The spec of each RayJob. An edit applies to later jobs.")
    suspend: bool = Field(False, description="Start no more RayJobs. Those that exist go on.")
    concurrency_policy: Literal["Allow", "Forbid", "Replace"] = Field(
        "Allow",
        description="What a tick does while an earlier RayJob is unfinished: start beside it, wait for it, "
        "or delete it and start once its Pods are gone.",
    )
    starting_deadline_seconds: int | None = Field(
        None,
        description="Skip a tick that cannot start within this many seconds. Unset, it is never too late.",
        ge=0,
    )
    successful_jobs_history_limit: int | None = Field(
        None,
        description="How many RayJobs that succeeded to keep. Unset, all are kept.",
        ge=0,
    )
    failed_jobs_history_limit: int | None = Field(
        None,
        description="How many RayJobs that ended in any other way to keep. Unset, all are kept.",
        ge=0,
    )
