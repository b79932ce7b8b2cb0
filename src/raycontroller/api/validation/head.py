"""Finds settings of the head's Ray container that a rule forbids."""

from raycontroller.api.raycluster import RayClusterSpec
from raycontroller.api.validation.errors import Problem, Problems

HEAD_POD = "headGroupSpec.template.spec"
HEAD_CONTAINER = f"{HEAD_POD}.containers[0]"


def head_variable(spec: RayClusterSpec, name: str, message: str) -> Problems:
    for index, variable in enumerate(spec.head_group_spec.ray_container.get("env", ())):
        if variable["name"] == name:
            yield Problem(f"{HEAD_CONTAINER}.env[{index}]", f"{name} {message}")


def head_param(spec: RayClusterSpec, name: str, message: str) -> Problems:
    if spec.head_group_spec.ray_start_params.get(name):
        yield Problem(f"headGroupSpec.rayStartParams.{name}", message)
