"""What the operator reports about a RayService."""

from pydantic import Field

from raycontroller.api.model import Condition, Int32, Int64, Model, Time, keyed_by
from raycontroller.api.raycluster import RayClusterStatus


class ServeDeploymentStatus(Model):
    status: str = Field("", description="Ray's word for it, such as `UPDATING`, `HEALTHY` or `UNHEALTHY`.")
    message: str = Field("", description="Ray's explanation.")


class ApplicationStatus(Model):
    status: str = Field("", description="Ray's word for it, such as `RUNNING` or `DEPLOY_FAILED`.")
    message: str = Field("", description="Ray's explanation.")
    serve_deployment_statuses: dict[str, ServeDeploymentStatus] = Field(
        {}, description="The application's deployments, by name."
    )


class ServingStatus(Model):
    ray_cluster_name: str = Field("", description="Name of the RayCluster.")
    ray_cluster_status: RayClusterStatus = Field(
        RayClusterStatus(), description="The RayCluster's status when this one was written."
    )
    application_statuses: dict[str, ApplicationStatus] = Field({}, description="Its applications, by name.")
    target_capacity: Int32 | None = Field(
        None, description="With incremental upgrades: the percentage of their replicas that they run."
    )
    traffic_routed_percent: Int32 | None = Field(
        None, description="With incremental upgrades: the cluster's weight in the HTTPRoute."
    )
    last_traffic_migrated_time: Time | None = Field(None, description="When that weight last changed.")


class RayServiceStatus(Model):
    conditions: tuple[Condition, ...] = Field(
        (),
        description="`Ready` says whether requests have somewhere to go. `Degraded` and `Stalled` appear "
        "when something is wrong.",
        json_schema_extra=keyed_by("type"),
    )
    service_status: str = Field("", description="`Running` while `Ready` is true.")
    num_serve_endpoints: Int32 = Field(0, description="Ready Pods that take requests.")
    active_service_status: ServingStatus = Field(ServingStatus(), description="The cluster that serves.")
    pending_service_status: ServingStatus = Field(
        ServingStatus(), description="The cluster that is being prepared to take over."
    )
    observed_generation: Int64 = Field(0, description="The `metadata.generation` that this status is about.")
    last_update_time: Time | None = Field(None, description="When this status was written.")
