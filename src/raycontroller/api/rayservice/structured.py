"""`spec.serveConfig`: one Serve application, given as fields."""

from pydantic import Field

from raycontroller.api.model import Int32, Int64, Model


class RayActorOptions(Model):
    runtime_env: str = Field("", description="The replicas' own runtime environment, as YAML.", repr=False)
    num_cpus: float | None = Field(None, description="CPUs that each replica reserves.")
    num_gpus: float | None = Field(None, description="GPUs that each replica reserves.")
    memory: Int64 | None = Field(None, description="Bytes of memory that each replica reserves.")
    object_store_memory: Int64 | None = Field(None, description="Has no effect: Ray no longer reads it.")
    resources: str = Field("", description="Custom resources that each replica reserves, as YAML.")
    accelerator_type: str = Field("", description="The kind of accelerator to run on.")


class StructuredDeployment(Model):
    name: str = Field(description="The deployment's name in the application's code.")
    num_replicas: Int32 | None = Field(None, description="Replicas to run. Excludes `autoscalingConfig`.")
    autoscaling_config: str = Field("", description="Serve's autoscaling settings, as YAML.")
    route_prefix: str = Field("", description="The URL path of the whole application.")
    max_concurrent_queries: Int32 | None = Field(None, description="Requests that one replica takes at once.")
    user_config: str = Field("", description="What `reconfigure` is called with, as YAML.", repr=False)
    graceful_shutdown_wait_loop_s: Int32 | None = Field(
        None, description="Seconds between a stopping replica's checks for unfinished requests."
    )
    graceful_shutdown_timeout_s: Int32 | None = Field(
        None, description="Seconds after which a stopping replica is killed."
    )
    health_check_period_s: Int32 | None = Field(None, description="Seconds between health checks.")
    health_check_timeout_s: Int32 | None = Field(None, description="Seconds that a health check may take.")
    ray_actor_options: RayActorOptions = Field(RayActorOptions(), description="What each replica needs.")


class StructuredServeConfig(Model):
    import_path: str = Field(description="Where the application is, as `module:name`.")
    runtime_env: str = Field("", description="The application's runtime environment, as YAML.", repr=False)
    port: Int32 | None = Field(None, description="The port that Serve's proxies listen on.")
    deployments: tuple[StructuredDeployment, ...] = Field(
        (), description="Settings that override those in the code."
    )
