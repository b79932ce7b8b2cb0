"""Validation of a RayCluster, and of a cluster spec inside another kind."""

from collections.abc import Mapping, Set
from contextlib import suppress
from itertools import chain

from pydantic import ValidationError

from raycontroller.api import labels
from raycontroller.api.gates import Gate
from raycontroller.api.raycluster import RayClusterSpec
from raycontroller.api.resources import RAY_JOBS, RAY_SERVICES
from raycontroller.api.validation.auth import check_auth
from raycontroller.api.validation.autoscaling import check_autoscaling
from raycontroller.api.validation.disruption import check_upgrade_strategy
from raycontroller.api.validation.errors import Problem, Problems, reject, rejecting_types, under
from raycontroller.api.validation.fault_tolerance import check_fault_tolerance
from raycontroller.api.validation.groups import check_groups
from raycontroller.api.validation.history import check_history
from raycontroller.api.validation.isolation import check_network_policy, check_tls
from raycontroller.api.validation.names import check_name
from raycontroller.api.validation.shapes import ClusterShape
from raycontroller.kube.objects import Manifest

# With "-serve-svc" appended, it still fits a Service's name.
MAX_NAME_LENGTH = 53


def parse_cluster(manifest: Manifest, gates: Set[Gate]) -> RayClusterSpec:
    """The spec of a RayCluster as the API server returns it. Raises InvalidSpec for the first fault."""
    metadata = manifest["metadata"]
    reject(check_name(metadata["name"], MAX_NAME_LENGTH), "InvalidRayClusterMetadata")
    return parse_cluster_spec(
        manifest.get("spec", {}),
        gates,
        annotations=metadata.get("annotations", {}),
        creator=metadata.get("labels", {}).get(labels.ORIGINATED_FROM_CRD, ""),
    )


def parse_cluster_spec(
    raw: object,
    gates: Set[Gate],
    *,
    annotations: Mapping[str, str],
    creator: str,
    field: str = "spec",
    reason: str = "InvalidRayClusterSpec",
) -> RayClusterSpec:
    """`raw` was found at `field`. Its cluster has `annotations`, and is made for `creator`, a kind."""
    with rejecting_types(field, reason):
        spec = _well_formed(raw)
    problems = chain(
        check_groups(spec, gates),
        check_autoscaling(spec),
        check_fault_tolerance(spec, annotations, gates),
        check_auth(spec),
        check_network_policy(spec, gates),
        check_tls(spec, gates),
        check_history(spec, gates),
        check_upgrade_strategy(spec),
        _check_creator(spec, creator),
    )
    reject(under(field, problems), reason)
    return spec


def salvage_cluster_spec(raw: Manifest) -> RayClusterSpec | None:
    """Of a spec that may break rules, enough to find its head and its state. It may lack the workers."""
    for candidate in (raw, {**raw, "workerGroupSpecs": []}):
        with suppress(ValidationError):
            spec = _well_formed(candidate)
            return spec if spec.head_group_spec.pod_spec["containers"] else None
    return None


def is_well_formed(raw: Manifest) -> bool:
    """Whether all that the operator reads of a stored spec has the right type."""
    try:
        _well_formed(raw)
    except ValidationError:
        return False
    return True


def _well_formed(raw: object) -> RayClusterSpec:
    spec = RayClusterSpec.model_validate(raw, by_name=False)
    ClusterShape.model_validate(raw, by_name=False)
    return spec


def _check_creator(spec: RayClusterSpec, creator: str) -> Problems:
    if spec.upgrade_strategy.type and creator in (RAY_JOBS.kind, RAY_SERVICES.kind):
        yield Problem("upgradeStrategy.type", f"a {creator} decides when its cluster is replaced; remove it")
    if spec.idle_termination_options and creator == RAY_SERVICES.kind:
        yield Problem(
            "idleTerminationOptions", "would stop a service, which needs no driver to be busy; remove it"
        )
