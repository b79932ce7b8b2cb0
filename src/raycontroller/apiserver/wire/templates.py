"""Compute templates."""

from typing import Annotated, Literal

from pydantic import Field

from raycontroller.apiserver.wire.message import Count, Message, Name, Positive, spelled


class PodToleration(Message):
    key: str = ""
    operator: Literal["", "Equal", "Exists"] = ""
    """`Equal` by default."""
    value: str = ""
    effect: Literal["", "NoExecute", "NoSchedule", "PreferNoSchedule"] = ""
    """`PreferNoSchedule` by default."""


class ComputeTemplate(Message):
    """A named size of Pod. Each amount is both the request and the limit."""

    name: Annotated[Name, Field(max_length=63)]
    namespace: str = ""
    """That of the path, if given."""
    cpu: Positive
    memory: Positive
    memory_unit: Literal["", "Ki", "Mi", "Gi", "Ti", "Pi", "k", "M", "G", "T", "P"] = ""
    """`Gi` by default."""
    gpu: Count = 0
    # KubeRay's Python client writes these two with a space.
    gpu_accelerator: str = spelled("gpuAccelerator", "gpu accelerator", default="")
    """The resource that `gpu` counts; `nvidia.com/gpu` by default."""
    extended_resources: dict[str, Count] = spelled("extendedResources", "extended resources", default={})
    tolerations: tuple[PodToleration, ...] = ()


class ComputeTemplates(Message):
    compute_templates: tuple[ComputeTemplate, ...]
