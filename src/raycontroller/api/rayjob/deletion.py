"""What is removed once a job has finished."""

from typing import Literal

from pydantic import Field

from raycontroller.api.model import STORED_DEFAULT, Int32, Model
from raycontroller.kube.objects import Manifest

Policy = Literal["DeleteNone", "DeleteWorkers", "DeleteCluster", "DeleteSelf"]
"""Each removes all that the ones before it do."""

ONE_STYLE = "give either both onSuccess and onFailure, or deletionRules"
ONE_STATUS = "give either jobStatus or jobDeploymentStatus"

_POLICIES = (
    "`DeleteWorkers` suspends every worker group, and `DeleteSelf` deletes the RayJob with its children."
)


def _rule(rule: str, message: str) -> Manifest:
    return {"x-kubernetes-validations": [{"rule": rule, "message": message}]}


STRATEGY_SCHEMA = _rule(
    "has(self.onSuccess) == has(self.onFailure) && has(self.onSuccess) != has(self.deletionRules)", ONE_STYLE
)


class DeletionPolicy(Model):
    policy: Policy | None = Field(None, description=f"What to remove. {_POLICIES}")


class DeletionCondition(Model):
    job_status: Literal["SUCCEEDED", "FAILED"] | None = Field(
        None, description="Matches Ray's result. Excludes `jobDeploymentStatus`."
    )
    job_deployment_status: Literal["Failed"] | None = Field(
        None, description="Matches every failure, a missed deadline too. Excludes `jobStatus`."
    )
    ttl_seconds: Int32 = Field(
        0,
        description="Seconds to wait after `status.endTime`.",
        json_schema_extra={STORED_DEFAULT: True, "minimum": 0},
    )


class DeletionRule(Model):
    policy: Policy = Field(description=f"What to remove. {_POLICIES}")
    condition: DeletionCondition = Field(
        description="After which result, and how long after it.",
        json_schema_extra=_rule("has(self.jobStatus) != has(self.jobDeploymentStatus)", ONE_STATUS),
    )


class DeletionStrategy(Model):
    on_success: DeletionPolicy | None = Field(
        None, description="Applies `ttlSecondsAfterFinished` after a job is Complete. Needs `onFailure`."
    )
    on_failure: DeletionPolicy | None = Field(
        None, description="Applies `ttlSecondsAfterFinished` after a job has Failed. Needs `onSuccess`."
    )
    deletion_rules: tuple[DeletionRule, ...] = Field(
        (),
        description="Removes things in stages. Excludes the two other fields and `shutdownAfterJobFinishes`.",
        json_schema_extra={"minItems": 1},
    )
