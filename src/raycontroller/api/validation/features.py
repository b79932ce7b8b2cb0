"""Rules for what a feature needs from the operator and from Ray."""

from collections.abc import Set

from raycontroller.api.gates import Gate
from raycontroller.api.raycluster import RayClusterSpec
from raycontroller.api.validation.errors import Problem, Problems


def needs_gate(field: str, gate: Gate, gates: Set[Gate]) -> Problems:
    if gate not in gates:
        yield Problem(field, f"needs a feature gate; start the operator with --feature-gates={gate}=true")


def needs_ray(field: str, spec: RayClusterSpec, major: int, minor: int) -> Problems:
    if not spec.ray_at_least(major, minor):
        yield Problem(
            field, f"needs Ray {major}.{minor}.0 or later; run such a version and set rayVersion to it"
        )
