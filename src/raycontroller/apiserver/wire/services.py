"""Services."""

from pydantic import Field

from raycontroller.api.model import Time
from raycontroller.apiserver.wire.cluster_spec import ClusterSpec
from raycontroller.apiserver.wire.message import (
    Amount,
    Count,
    Long,
    Message,
    Positive,
    Strings,
    Text,
    reported,
    spelled,
)
from raycontroller.apiserver.wire.resources import Event, RayResource


class ActorOptions(Message):
    """What each replica needs."""

    cpus_per_actor: Amount = spelled("cpusPerActor", "cpus", default=0)
    """Also spelled `cpus`."""
    gpus_per_actor: Amount = 0
    memory_per_actor: Long = 0
    """Bytes."""
    object_store_memory_per_actor: Long = 0
    """Has no effect: Ray no longer reads it."""
    runtime_env: str = ""
    """YAML."""
    custom_resource: str = ""
    """YAML."""
    accelerator_type: str = spelled("accceleratorType", "acccelerator_type", "acceleratorType", default="")
    """Also spelled `acceleratorType`."""


class ServeConfig(Message):
    """Settings that override those in a deployment's code."""

    deployment_name: Text
    replicas: Count = 0
    route_prefix: str = ""
    """The URL path of the whole application."""
    max_concurrent_queries: Count = 0
    user_config: str = ""
    """YAML."""
    autoscaling_config: str = ""
    """YAML."""
    actor_options: ActorOptions = ActorOptions()


class ServeDeploymentGraphSpec(Message):
    """One Serve application, named `default`."""

    import_path: str = ""
    """Required, except in a PATCH."""
    runtime_env: str = ""
    """YAML."""
    serve_configs: tuple[ServeConfig, ...] = ()


class ServeDeploymentStatus(Message):
    deployment_name: str = ""
    status: str = ""
    message: str = ""


class ServeApplicationStatus(Message):
    name: str = ""
    status: str = ""
    message: str = ""
    serve_deployment_status: tuple[ServeDeploymentStatus, ...] = ()


class ServiceStatus(Message):
    """About the cluster that serves or, until there is one, the cluster that is starting."""

    ray_cluster_name: str = ""
    ray_cluster_state: str = ""
    serve_application_status: tuple[ServeApplicationStatus, ...] = ()
    service_endpoint: Strings = Field({})
    """The head Service's ports, by name."""
    ingress_address: str = ""
    """The host of the Ingress or load balancer that leads to Serve or, failing that, to the head."""
    ray_service_events: tuple[Event, ...] = ()


class Service(RayResource):
    """A RayService. It needs either `serveConfigV2` or `serveDeploymentGraphSpec`."""

    cluster_spec: ClusterSpec
    serve_config_v2: str = spelled("serveConfigV2", "serve_config_V2", default="")
    """The applications, as the YAML that `serve deploy` takes."""
    serve_deployment_graph_spec: ServeDeploymentGraphSpec | None = None
    service_unhealthy_second_threshold: Count = 0
    """Stored, and has no effect."""
    deployment_unhealthy_second_threshold: Count = 0
    """Stored, and has no effect."""
    generation: Long = 0
    """Counts changes to the spec. A PUT that has it is refused if the service has changed since."""
    delete_at: Time | None = reported()
    ray_service_status: ServiceStatus | None = reported()


class ServicePaging(Message):
    limit: Long = spelled("pageSize", "page_size", default=0)
    """The most items in the reply. All by default."""
    token: str = spelled("pageToken", "page_token", default="")
    """From the previous page."""


class Services(Message):
    services: tuple[Service, ...]
    next_page_token: str = ""
    """Asks for the next page, if there is one."""


class WorkerGroupUpdateSpec(Message):
    group_name: Text
    replicas: Positive
    min_replicas: Positive
    max_replicas: Positive


class ServicePatch(Message):
    """At least one of the two parts. Names that the service does not have are skipped, with a warning."""

    worker_group_update_spec: tuple[WorkerGroupUpdateSpec, ...] = ()
    serve_deployment_graph_spec: ServeDeploymentGraphSpec | None = None
    """Changes `importPath`, `runtimeEnv`, `replicas`, and CPUs, GPUs and memory per actor, where given."""
