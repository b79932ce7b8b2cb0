"""The parts of Kubernetes' own types that the operator reads.

The v1 CRD guarantees these shapes, but v1alpha1 accepts anything. Checking them once lets all later code
index into a template without a guard.
"""

from pydantic import ConfigDict, Field

from raycontroller.api.model import Model


class _Shape(Model):
    # The original is what gets used, so a value that merely converts is not good enough.
    model_config = ConfigDict(strict=True)


class _Named(_Shape):
    name: str


class _EnvVar(_Named):
    value: str = ""


class _VolumeMount(_Named):
    mount_path: str


class _Reference(_Shape):
    name: str = ""


class _EnvFromSource(_Shape):
    prefix: str = ""
    config_map_ref: _Reference = _Reference()
    secret_ref: _Reference = _Reference()


class _ContainerPort(_Shape):
    container_port: int
    name: str = ""
    protocol: str = ""


class _Resources(_Shape):
    limits: dict[str, object] = Field({})
    requests: dict[str, object] = Field({})


class _Container(_Shape):
    image: str = ""
    command: list[str] = Field([])
    args: list[str] = Field([])
    env: list[_EnvVar] = Field([])
    env_from: list[_EnvFromSource] = Field([])
    ports: list[_ContainerPort] = Field([])
    resources: _Resources = _Resources()
    volume_mounts: list[_VolumeMount] = Field([])


class _NamedContainer(_Named, _Container):
    pass


class _Metadata(_Shape):
    name: str = ""
    labels: dict[str, str] = Field({})
    annotations: dict[str, str] = Field({})


class _PodSpec(_Shape):
    containers: list[_NamedContainer]
    init_containers: list[_NamedContainer] = Field([])
    volumes: list[_Named] = Field([])
    service_account: str = ""
    service_account_name: str = ""
    termination_grace_period_seconds: int = 0
    tolerations: list[dict[str, object]] = Field([])


class PodTemplateShape(_Shape):
    metadata: _Metadata = _Metadata()
    spec: _PodSpec


class _ServicePort(_Shape):
    port: int
    name: str = ""
    protocol: str = ""


class _ServiceSpec(_Shape):
    ports: list[_ServicePort] = Field([])


class ServiceShape(_Shape):
    metadata: _Metadata = _Metadata()
    spec: _ServiceSpec = _ServiceSpec()


class _Group(_Shape):
    template: PodTemplateShape
    head_service: ServiceShape = ServiceShape()


class _History(_Shape):
    collector_options: _Container = _Container()


class _NetworkRule(_Shape):
    ports: list[dict[str, object]] = Field([])


class _NetworkRules(_Shape):
    ingress_rules: list[_NetworkRule] = Field([])
    egress_rules: list[_NetworkRule] = Field([])


class _NetworkPolicy(_Shape):
    head: _NetworkRules | None = None
    worker: _NetworkRules | None = None
    worker_groups: list[_NetworkRules] = Field([])


class ClusterShape(_Shape):
    head_group_spec: _Group
    worker_group_specs: list[_Group] = Field([])
    autoscaler_options: _Container = _Container()
    history_server_options: _History | None = None
    network_policy: _NetworkPolicy | None = None
