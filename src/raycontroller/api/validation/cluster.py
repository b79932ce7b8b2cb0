"""Validation of a RayCluster, and of a cluster spec inside another kind."""

from collections.abc import Mapping, Set

from pydantic import ValidationError

from raycontroller.api.gates import Gate
from raycontroller.api.raycluster import RayClusterSpec
from raycontroller.api.validation.errors import InvalidSpec, type_problem
from raycontroller.kube.objects import Manifest


def parse_cluster(manifest: Manifest, gates: Set[Gate]) -> RayClusterSpec:
    """The spec of a valid RayCluster. Raises InvalidSpec for the first fault."""
    annotations = manifest["metadata"].get("annotations") or {}
    return parse_cluster_spec(manifest.get("spec", {}), gates, annotations=annotations)


def parse_cluster_spec(
    raw: object,
    gates: Set[Gate],
    *,
    annotations: Mapping[str, str],
    field: str = "spec",
    reason: str = "InvalidRayClusterSpec",
) -> RayClusterSpec:
    try:
        spec = RayClusterSpec.model_validate(raw, by_name=False)
    except ValidationError as error:
        raise InvalidSpec(*type_problem(field, error), reason) from None
    for group in spec.groups:
        if not group.template.get("spec", {}).get("containers"):
            raise InvalidSpec(field, "every template needs a container that runs Ray", reason)
    return spec
