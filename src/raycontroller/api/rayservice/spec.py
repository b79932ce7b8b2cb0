"""The spec of a RayService."""

from typing import Final, Literal

from pydantic import Field

from raycontroller.api.model import Int32, Model, Service, stored_default
from raycontroller.api.raycluster import RayClusterSpec
from raycontroller.api.raycluster.spec import managed_by
from raycontroller.api.rayservice.structured import StructuredServeConfig

INCREMENTAL: Final = "NewClusterWithIncrementalUpgrade"

DEFAULT_DELETION_DELAY = 60
DEFAULT_DRAIN_TIMEOUT = 300

_IGNORED = "Has no effect: bad health never replaces a cluster."


class ClusterUpgradeOptions(Model):
    gateway_class_name: str = Field(description="Class of the Gateway that the operator creates.")
    max_surge_percent: Int32 = stored_default(
        100, description="Serve capacity, from 0 to 100, that the new cluster gains or the old loses at once."
    )
    step_size_percent: Int32 = Field(description="Traffic moved in one step, from 0 to `maxSurgePercent`.")
    interval_seconds: Int32 = Field(description="The least time between two steps of traffic.")
    hold_at_percent: Int32 = Field(
        0, description="With `Manual` promotion, the share of traffic at which the upgrade waits."
    )


class ServiceUpgradeStrategy(Model):
    type: Literal["NewCluster", "NewClusterWithIncrementalUpgrade", "None"] | None = Field(
        None,
        description="What an edit of the Pods does. `NewCluster`, the default, moves all traffic to a second "
        "cluster once that serves. The incremental type moves it in steps. `None` leaves the Pods alone.",
    )
    cluster_upgrade_options: ClusterUpgradeOptions | None = Field(
        None, description="The pace of an incremental upgrade, which requires it."
    )
    promotion: Literal["Automatic", "Manual"] = Field(
        "Automatic",
        description="`Manual` holds a new cluster until the annotation `ray.io/promote` or `ray.io/abort` "
        "names it.",
    )
    warmup_timeout_seconds: Int32 = Field(
        300,
        description="How long a new cluster that can serve may take to reach the old one's replica counts. "
        "0 turns warming off.",
    )


class RayServiceSpec(Model):
    ray_cluster_config: RayClusterSpec = Field(description="The cluster to run the applications on.")
    serve_config_v2: str = Field("", description="The applications, as the YAML that `serve deploy` takes.")
    serve_config: StructuredServeConfig | None = Field(
        None, description="An older way to give one application. Excludes `serveConfigV2`."
    )
    serve_service: Service | None = Field(
        None,
        description="A Service to build the serve Service on. The operator sets its selector and namespace. "
        "Not used with incremental upgrades.",
    )
    exclude_head_pod_from_serve_svc: bool = Field(False, description="Sends requests to workers only.")
    upgrade_strategy: ServiceUpgradeStrategy = Field(
        ServiceUpgradeStrategy(), description="How one cluster replaces another."
    )
    progress_deadline_seconds: Int32 | None = Field(
        None,
        description="Drops the new cluster of an upgrade if it does not serve within this time. "
        "The old one keeps serving.",
    )
    ray_cluster_deletion_delay_seconds: Int32 = Field(
        DEFAULT_DELETION_DELAY,
        description="How long a cluster stays once it gets no new connections.",
        json_schema_extra={"minimum": 0},
    )
    ray_cluster_drain_timeout_seconds: Int32 = Field(
        DEFAULT_DRAIN_TIMEOUT,
        description="How much longer it may stay while it has requests in flight.",
        json_schema_extra={"minimum": 0},
    )
    suspend: bool = Field(False, description="Deletes the clusters and Services, until it is unset.")
    managed_by: str | None = managed_by("service")
    service_unhealthy_second_threshold: Int32 | None = Field(None, description=_IGNORED)
    deployment_unhealthy_second_threshold: Int32 | None = Field(None, description=_IGNORED)
