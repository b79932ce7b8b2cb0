"""Clusters and jobs, and what they share with services."""

from typing import Annotated

from pydantic import Field, model_validator

from raycontroller.api.model import Time
from raycontroller.apiserver.wire.cluster_spec import ClusterSpec, EnvironmentVariables
from raycontroller.apiserver.wire.message import (
    Amount,
    Annotations,
    Choice,
    Count,
    Flag,
    LabelValue,
    Long,
    Message,
    Name,
    Quantity,
    Strings,
    Text,
    reported,
)


class Event(Message):
    id: str = ""
    name: str = ""
    created_at: Time | None = None
    first_timestamp: Time | None = None
    last_timestamp: Time | None = None
    reason: str = ""
    message: str = ""
    type: str = ""
    count: int = 0


class RayResource(Message):
    name: Name
    namespace: str = ""
    """That of the path, if given."""
    user: Annotated[LabelValue, Field(min_length=1)]
    """Becomes the label `ray.io/user`. It grants nothing."""
    version: LabelValue = ""
    """Ray's version. Required unless every group names its image."""
    cluster_spec: ClusterSpec | None = None
    created_at: Time | None = reported()


class Paging(Message):
    limit: Long = 0
    """The most items in the reply. All by default."""
    token: str = Field("", alias="continue")
    """From the previous page."""


class Page(Message):
    token: str = Field("", alias="continue")
    """Asks for the next page, if there is one."""


class Environment(Choice):
    DEV = 0
    TESTING = 1
    STAGING = 2
    PRODUCTION = 3


class Cluster(RayResource):
    """A RayCluster."""

    cluster_spec: ClusterSpec
    environment: Environment = Environment.DEV
    """Becomes the label `ray.io/environment`."""
    annotations: Strings = Field({})
    envs: EnvironmentVariables = EnvironmentVariables()
    """For every group. A reply has them in each group's `environment`."""
    deleted_at: Time | None = reported()
    cluster_state: str = reported("")
    service_endpoint: Strings = reported({})
    """The head Service's ports, by name."""
    events: tuple[Event, ...] = reported(())


class Clusters(Page):
    clusters: tuple[Cluster, ...]


class JobSubmitter(Message):
    image: Text
    cpu: Quantity = ""
    """1 by default."""
    memory: Quantity = ""
    """1Gi by default."""


class Job(RayResource):
    """A RayJob. It needs `clusterSpec` or `clusterSelector`."""

    entrypoint: Text
    """The shell command that Ray runs on the cluster."""
    runtime_env: str = ""
    """YAML."""
    metadata: Annotations = Field({})
    """For Ray to keep with the job, and also the RayJob's annotations."""
    job_id: str = ""
    cluster_selector: Strings = Field({})
    """Its key `ray.io/cluster` names an existing cluster. `clusterSpec` is then ignored."""
    shutdown_after_job_finishes: Flag = False
    ttl_seconds_after_finished: Count = 0
    active_deadline_seconds: Count = 0
    job_submitter: JobSubmitter | None = None
    entrypoint_num_cpus: Amount = 0
    entrypoint_num_gpus: Amount = 0
    entrypoint_resources: str = ""
    """A JSON object of numbers."""
    delete_at: Time | None = reported()
    job_status: str = reported("")
    job_deployment_status: str = reported("")
    message: str = reported("")
    start_time: Time | None = reported()
    end_time: Time | None = reported()
    ray_cluster_name: str = reported("")

    @model_validator(mode="before")
    @classmethod
    def _selector_wins(cls, given: object) -> object:
        if isinstance(given, dict) and (given.get("clusterSelector") or given.get("cluster_selector")):
            return {key: value for key, value in given.items() if key not in ("clusterSpec", "cluster_spec")}
        return given


class Jobs(Page):
    jobs: tuple[Job, ...]
