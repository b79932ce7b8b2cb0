"""Settings that Ray's autoscaler reads."""

from typing import Literal

from pydantic import Field

from raycontroller.api.model import (
    EnvFromSource,
    EnvVar,
    Int32,
    Model,
    ResourceRequirements,
    SecurityContext,
    VolumeMount,
)


class AutoscalerOptions(Model):
    version: Literal["v1", "v2"] | None = Field(
        None, description="Which autoscaler to run. Ray chooses by default."
    )
    idle_timeout_seconds: Int32 | None = Field(
        None, description="How long a worker may be idle before it is removed. Ray's default is 60."
    )
    upscaling_mode: Literal["Default", "Aggressive", "Conservative"] | None = Field(
        None, description="`Conservative` limits how fast the cluster grows. The other two set no limit."
    )
    image: str | None = Field(None, description="Image of the autoscaler container. The head's by default.")
    image_pull_policy: str | None = Field(
        None, description="Pull policy of that image. `IfNotPresent` by default."
    )
    resources: ResourceRequirements | None = Field(
        None, description="Replaces the container's requests and limits, which are 500m CPU and 512Mi."
    )
    security_context: SecurityContext | None = Field(None, description="The container's security context.")
    command: tuple[str, ...] = Field((), description="Replaces the container's command.")
    args: tuple[str, ...] = Field(
        (),
        description="Replaces the container's arguments. `$KUBERAY_GEN_AUTOSCALER_START_CMD` holds the "
        "command line that they replace.",
    )
    env: tuple[EnvVar, ...] = Field((), description="More environment variables for the container.")
    env_from: tuple[EnvFromSource, ...] = Field((), description="Sources of more environment variables.")
    volume_mounts: tuple[VolumeMount, ...] = Field(
        (), description="Volumes of the head Pod to mount in the container."
    )


class IdleTerminationOptions(Model):
    timeout_seconds: Int32 = Field(
        description="How long the cluster may be without a driver. Detached actors do not keep it alive."
    )
    policy: Literal["Suspend", "Delete"] = Field(
        "Suspend", description="Whether the autoscaler then sets `idleSuspend` or deletes the RayCluster."
    )
