"""The cluster that a cluster, a job or a service asks for."""

from typing import Annotated, Literal

from pydantic import Field

from raycontroller.api.raycluster.groups import MAX_WORKER_GROUPS
from raycontroller.apiserver.wire.message import (
    Annotations,
    Choice,
    Count,
    Flag,
    Label,
    Labels,
    Message,
    Name,
    OptionalName,
    Positive,
    Quantity,
    Strings,
    Text,
)

PullPolicy = Literal["", "Always", "IfNotPresent"]


class Source(Choice):
    CONFIGMAP = 0
    SECRET = 1
    RESOURCEFIELD = 2
    FIELD = 3


class EnvValueFrom(Message):
    source: Source = Source.CONFIGMAP
    name: str = ""
    """The ConfigMap, the Secret or, for a resource, the container."""
    key: str = ""
    """The key, the resource or the field's path."""


class EnvironmentVariables(Message):
    values: Strings = Field({})
    values_from: dict[str, EnvValueFrom] = Field({})


class VolumeType(Choice):
    PERSISTENT_VOLUME_CLAIM = 0
    HOST_PATH = 1
    EPHEMERAL = 2
    CONFIGMAP = 3
    SECRET = 4
    EMPTY_DIR = 5


class HostPathType(Choice):
    DIRECTORY = 0
    FILE = 1


class MountPropagationMode(Choice):
    NONE = 0
    HOSTTOCONTAINER = 1
    BIDIRECTIONAL = 2


class AccessMode(Choice):
    RWO = 0
    ROX = 1
    RWX = 2


class Volume(Message):
    """A volume, and where the container mounts it."""

    name: Label
    mount_path: Text
    volume_type: VolumeType = VolumeType.PERSISTENT_VOLUME_CLAIM
    source: str = ""
    """The claim, host path, ConfigMap or Secret."""
    read_only: Flag = False
    host_path_type: HostPathType = HostPathType.DIRECTORY
    mount_propagation_mode: MountPropagationMode = MountPropagationMode.NONE
    storage: Quantity = ""
    """The size of an ephemeral volume, or the limit of an empty directory."""
    storage_class_name: str = ""
    access_mode: AccessMode = AccessMode.RWO
    items: Strings = Field({})
    """The keys of a ConfigMap or Secret to mount, each with its path. All by default."""


class Capabilities(Message):
    add: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()


class SecurityContext(Message):
    capabilities: Capabilities = Capabilities()
    privileged: Flag | None = None


class Group(Message):
    compute_template: Name
    """A compute template in the same namespace. It is read when the request is made."""
    image: str = ""
    """`rayproject/ray:<version>` by default."""
    image_pull_policy: PullPolicy = ""
    """`IfNotPresent` by default."""
    image_pull_secret: str = ""
    ray_start_params: Strings = Field({})
    """Flags for `ray start`, without the dashes. The shell expands their values."""
    service_account: OptionalName = ""
    environment: EnvironmentVariables = EnvironmentVariables()
    volumes: tuple[Volume, ...] = ()
    labels: Labels = Field({})
    annotations: Annotations = Field({})
    security_context: SecurityContext = SecurityContext()


class HeadGroupSpec(Group):
    ray_start_params: Strings = Field(min_length=1)
    """At least one flag for `ray start`, without the dashes. The shell expands their values."""
    service_type: Literal["", "ClusterIP", "NodePort", "LoadBalancer"] = ""
    enable_ingress: Flag = False
    """Exposes the dashboard through an Ingress."""


class WorkerGroupSpec(Group):
    group_name: Text
    replicas: Count = 0
    min_replicas: Count = 0
    """0 means the same as `replicas`."""
    max_replicas: Positive


class AutoscalerOptions(Message):
    idle_timeout_seconds: Count = 0
    upscaling_mode: Literal["", "Default", "Aggressive", "Conservative"] = ""
    image: str = ""
    image_pull_policy: PullPolicy = ""
    cpu: Quantity = ""
    """500m by default."""
    memory: Quantity = ""
    """512Mi by default."""
    envs: EnvironmentVariables = EnvironmentVariables()
    """A ConfigMap or Secret here gives all its keys."""
    volumes: tuple[Volume, ...] = ()


class ClusterSpec(Message):
    head_group_spec: HeadGroupSpec
    worker_group_spec: Annotated[tuple[WorkerGroupSpec, ...], Field(max_length=MAX_WORKER_GROUPS)] = ()
    head_service_annotations: Annotations = Field({})
    enable_in_tree_autoscaling: Flag = False
    autoscaler_options: AutoscalerOptions = AutoscalerOptions()
    """Counts only with `enableInTreeAutoscaling`."""
