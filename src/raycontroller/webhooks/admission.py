"""Decides on one admission request. No I/O."""

from collections.abc import Callable, Mapping, Set

from raycontroller.api.gates import Gate
from raycontroller.api.raycluster import MULTI_KUEUE
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS, RAY_SERVICES
from raycontroller.api.validation import InvalidSpec, parse_cluster, parse_job, parse_service
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import Resource

type Parser = Callable[[Manifest, Set[Gate]], object]

PARSERS: Mapping[Resource, Parser] = {
    RAY_CLUSTERS: parse_cluster,
    RAY_JOBS: parse_job,
    RAY_SERVICES: parse_service,
}


def admit(kind: Resource, new: Manifest | None, old: Manifest | None, gates: Set[Gate]) -> Manifest:
    """An AdmissionResponse, less its `uid`. Only a write that brings in a faulty spec is refused."""
    if new is None or (
        old and (new.get("spec") == old.get("spec") or "deletionTimestamp" in old["metadata"])
    ):
        return {"allowed": True}
    fault = _fault(kind, new, gates)
    if fault is None:
        return {"allowed": True}
    # It may still run. The autoscaler and Kueue must be able to steer it, and its owner to mend it in steps.
    if old and _fault(kind, old, gates):
        return {"allowed": True, "warnings": [f"still invalid: {fault}"]}

    name = new["metadata"]["name"]
    cause = {"reason": "FieldValueInvalid", "field": fault.field, "message": fault.message}
    status = {
        "code": 422,
        "reason": "Invalid",
        "message": f'{kind.kind}.{kind.group} "{name}" is invalid: {fault}',
        "details": {"group": kind.group, "kind": kind.kind, "name": name, "causes": [cause]},
    }
    return {"allowed": False, "status": status}


def _fault(kind: Resource, manifest: Manifest, gates: Set[Gate]) -> InvalidSpec | None:
    # Another cluster's operator runs such a resource, with gates of its own.
    elsewhere = manifest.get("spec", {}).get("managedBy") == MULTI_KUEUE
    try:
        PARSERS[kind](manifest, set(Gate) if elsewhere else gates)
    except InvalidSpec as invalid:
        return invalid
    return None
