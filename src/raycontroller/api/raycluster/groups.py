"""The head group and the worker groups."""

from typing import Literal

from pydantic import Field

from raycontroller.api.model import (
    MAX_INT32,
    IngressTLS,
    Int32,
    IntOrPercent,
    Model,
    PodTemplate,
    Service,
    stored_default,
)
from raycontroller.kube.objects import Manifest

MAX_WORKER_GROUPS = 1000

MAX_HOSTS = 4096
"""A replica's Pods are created and deleted together, so this bounds the work of one pass."""


class PodDisruptionBudget(Model):
    min_available: IntOrPercent | None = Field(
        None,
        description="Pods, as a number or a percentage, that must stay ready. Excludes `maxUnavailable`.",
    )
    max_unavailable: IntOrPercent | None = Field(
        None, description="Pods, as a number or a percentage, that may be down. Excludes `minAvailable`."
    )
    unhealthy_pod_eviction_policy: Literal["IfHealthyBudget", "AlwaysAllow"] | None = Field(
        None, description="When a Pod that runs but is not ready may be evicted, as on a PodDisruptionBudget."
    )


class GroupSpec(Model):
    template: PodTemplate = Field(description="Template of the group's Pods. Its first container runs Ray.")
    ray_start_params: dict[str, str] = Field(
        {}, description="Flags for `ray start`, without the dashes. The shell expands their values."
    )
    resources: dict[str, str] = Field(
        {},
        description="What each Pod offers to Ray's scheduler: `CPU`, `GPU`, `memory` and custom resources. "
        "CPU, GPU and memory otherwise come from the Ray container's limits.",
    )
    labels: dict[str, str] = Field({}, description="Labels for both the Ray nodes and their Pods.")
    pod_disruption_budget: PodDisruptionBudget | None = Field(
        None, description="Keeps a PodDisruptionBudget for the group, which limits evictions in a node drain."
    )

    @property
    def pod_spec(self) -> Manifest:
        spec: Manifest = self.template["spec"]
        return spec

    @property
    def ray_container(self) -> Manifest:
        container: Manifest = self.pod_spec["containers"][0]
        return container

    @property
    def params(self) -> dict[str, str]:
        """As Ray gets them. A YAML block scalar ends in a newline, which would end the command."""
        return {name: value.strip() for name, value in self.ray_start_params.items()}

    @property
    def ray_env(self) -> dict[str, str]:
        """The variables that the template sets on the Ray container. One with `valueFrom` is empty."""
        return {entry["name"]: entry.get("value", "") for entry in self.ray_container.get("env", ())}


class IngressOptions(Model):
    host: str = Field("", description="Host name to match. Any host matches by default.")
    path: str = Field("/", description="URL path that leads to the dashboard.")
    path_type: Literal["Exact", "Prefix", "ImplementationSpecific"] = Field(
        "Prefix", description="How `path` is matched."
    )
    tls: tuple[IngressTLS, ...] = Field((), description="Certificates for the Ingress to serve.")


class HeadGroupSpec(GroupSpec):
    service_type: str = Field(
        "", description="Type of the head Service. Unset or `ClusterIP` gives a headless Service."
    )
    head_service: Service | None = Field(
        None,
        description="A Service to build the head Service on. The operator sets its selector and namespace, "
        "and adds its own labels and ports.",
    )
    enable_ingress: bool = Field(
        False, description="Exposes the dashboard through an Ingress, or through a Route on OpenShift."
    )
    ingress_options: IngressOptions = Field(
        IngressOptions(), description="Settings of the Ingress. A Route does not use them."
    )


class ScaleGate(Model):
    type: str = Field("", description="Names the gate and its owner, such as `example.com/quota-exceeded`.")
    name: str = Field("", description="An earlier spelling of `type`, kept so that stored gates stay whole.")


class ScaleStrategy(Model):
    workers_to_delete: tuple[str, ...] = Field(
        (), description="Names of this group's Pods to delete. Ray's autoscaler fills and empties the list."
    )
    scale_gate: tuple[ScaleGate, ...] = Field(
        (),
        description="Set by controllers such as Kueue to tell Ray's autoscaler that the group cannot grow "
        "now. The operator does not act on it.",
    )


class WorkerGroupSpec(GroupSpec):
    group_name: str = Field(
        description="Unique in the cluster. It becomes part of Pod names, and the label `ray.io/group`."
    )
    replicas: Int32 = stored_default(
        0,
        description="Replicas to run, kept between `minReplicas` and `maxReplicas`. The autoscaler sets it.",
    )
    min_replicas: Int32 = stored_default(0, description="The fewest replicas to run.")
    max_replicas: Int32 = stored_default(MAX_INT32, description="The most replicas to run.")
    num_of_hosts: Int32 = stored_default(
        1,
        description=f"Pods in each replica, from 1 to {MAX_HOSTS}. They are created and deleted together.",
    )
    priority: Int32 = stored_default(
        0,
        description="Among groups that fit a demand equally well, the autoscaler grows the highest first. "
        "Needs autoscaler v2 and Ray 2.56.",
    )
    idle_timeout_seconds: Int32 | None = Field(
        None, description="Overrides `autoscalerOptions.idleTimeoutSeconds`. Needs autoscaler v2."
    )
    suspend: bool = Field(
        False, description="Deletes the group's Pods and keeps its settings. Not allowed with autoscaling."
    )
    scale_strategy: ScaleStrategy = Field(
        ScaleStrategy(), description="Scaling requests from the autoscaler and other controllers."
    )

    @property
    def desired_replicas(self) -> int:
        return 0 if self.suspend else max(self.min_replicas, min(self.replicas, self.max_replicas))

    @property
    def desired_pods(self) -> int:
        return self.desired_replicas * self.num_of_hosts
