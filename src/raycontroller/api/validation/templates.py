"""Finds what a rule forbids in a cluster's Pod templates and `rayStartParams`."""

from collections.abc import Container, Iterable, Iterator

from raycontroller.api.raycluster import RayClusterSpec
from raycontroller.api.validation.errors import Problem, Problems
from raycontroller.kube.objects import Manifest

HEAD_POD = "headGroupSpec.template.spec"
HEAD_CONTAINER = f"{HEAD_POD}.containers[0]"


def forbid_head_variable(spec: RayClusterSpec, name: str, message: str) -> Problems:
    for index, variable in enumerate(spec.head_group_spec.ray_container.get("env", ())):
        if variable["name"] == name:
            yield Problem(f"{HEAD_CONTAINER}.env[{index}]", f"{name} {message}")


def forbid_head_param(spec: RayClusterSpec, name: str, message: str) -> Problems:
    if spec.head_group_spec.ray_start_params.get(name):
        yield Problem(f"headGroupSpec.rayStartParams.{name}", message)


def group_pods(spec: RayClusterSpec) -> Iterator[tuple[str, Manifest]]:
    """Each group's Pod spec, after the field that holds it."""
    yield HEAD_POD, spec.head_group_spec.pod_spec
    for index, group in enumerate(spec.worker_group_specs):
        yield f"workerGroupSpecs[{index}].template.spec", group.pod_spec


def check_reserved(field: str, entries: Iterable[Manifest], names: Container[str], by: str) -> Problems:
    """For a list to which `by` adds entries with these names."""
    for index, entry in enumerate(entries):
        if entry.get("name") in names:
            yield Problem(f"{field}[{index}]", f"{by} adds {entry['name']}; remove or rename yours")
