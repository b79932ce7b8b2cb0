"""Decides which edits wait when a cluster comes over from KubeRay. No I/O and no clock."""

from collections.abc import Callable
from typing import Any

from raycontroller.api import labels
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.hashes import TEMPLATE_HASH, cluster_hash, digest
from raycontroller.manifests.services import head_service
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.conditions import (
    HEAD_POD_READY,
    REPLICA_FAILURE,
    SUSPENDED,
    SUSPENDING,
)
from raycontroller.reconcilers.raycluster.hold import NO_HOLD, Hold
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.runtime.children import needs_new_service
from raycontroller.runtime.conditions import find_condition, is_true


def may_hold(resource: RayObject) -> bool:
    """False, at no cost, for a cluster that is new or that we have reported on and hold nothing of."""
    return labels.HELD_EDITS in resource.meta.annotations or _lacks_our_mark(resource.status)


def is_kuberays(observed: Observed) -> bool:
    """Whether KubeRay wrote the stored status. Without the gate for conditions, only the head can tell."""
    status, head = observed.resource.status, observed.head
    is_unstamped = head is not None and TEMPLATE_HASH not in head.meta.annotations
    return _lacks_our_mark(status) and (find_condition(status, HEAD_POD_READY) is not None or is_unstamped)


def hold_for(blueprint: Blueprint, observed: Observed, service: Callable[[str], Manifest | None]) -> Hold:
    """The hold to store. `service` finds one of the cluster's Services by its name."""
    resource, edition = observed.resource, _edition(blueprint, observed.resource)
    removed = sorted(
        name
        for name, pods in observed.workers.items()
        if name not in blueprint.worker_hashes and not all(pod.deleting for pod in pods)
    )
    name = blueprint.cluster.head_service_name
    live = service(name)
    altered = name if live and alters_service(live, head_service(blueprint.cluster)) else ""

    if is_kuberays(observed):
        is_stopped = is_true(resource.status, SUSPENDED) or is_true(resource.status, SUSPENDING)
        hold = Hold(
            edition=edition,
            groups=tuple(removed) if _has_seen_the_groups(blueprint, observed) else (),
            # KubeRay resumes only for an explicit false.
            suspension=is_stopped and "suspend" not in resource.spec and not blueprint.spec.idle_suspend,
            service=altered,
        )
    elif (stored := observed.hold).edition == edition:
        groups = tuple(each for each in removed if each in stored.groups)
        hold = stored.model_copy(update={"groups": groups, "service": stored.service and altered})
    else:
        return NO_HOLD
    return hold if hold.cause else NO_HOLD


def alters_service(live: Manifest, wanted: Manifest) -> bool:
    """Whether its clients could notice: by the name, the address, a lost port or another load balancer."""

    def ports(service: Manifest) -> set[object]:
        return {(port["port"], port["targetPort"]) for port in service["spec"].get("ports", ())}

    has, wants = live["metadata"], wanted["metadata"]
    return (
        (has["name"], live["spec"]["type"]) != (wants["name"], wanted["spec"]["type"])
        or needs_new_service(live, wanted)
        or not ports(live) <= ports(wanted)
        or not wants.get("annotations", {}).items() <= has.get("annotations", {}).items()
    )


def _lacks_our_mark(status: Manifest) -> bool:
    """Both operators always set this condition, and only we give it a generation."""
    dated = (each["type"] for each in status.get("conditions") or () if "observedGeneration" in each)
    return bool(status) and HEAD_POD_READY not in dated


def _has_seen_the_groups(blueprint: Blueprint, observed: Observed) -> bool:
    """KubeRay reports a new generation only along with another change, so its totals are the better sign."""
    status, spec = observed.resource.status, blueprint.spec
    if status.get("observedGeneration") == observed.resource.meta.generation:
        return True

    def reports(*totals: str) -> bool:
        return all(status.get(name, 0) == blueprint.totals[name] for name in totals)

    if not reports("minWorkerReplicas", "maxWorkerReplicas"):
        return False
    # The autoscaler goes on sizing the groups while no operator runs.
    if spec.autoscaling:
        return True
    # Renaming a group changes no total.
    are_started = all(it.group_name in observed.workers for it in spec.worker_group_specs if it.desired_pods)
    return reports("desiredWorkerReplicas") and (are_started or is_true(status, REPLICA_FAILURE))


def _edition(blueprint: Blueprint, resource: RayObject) -> str:
    """Changes with a person's edit, but not with the autoscaler's, nor with a CRD's new defaults."""
    scaled = {"replicas", "scale_strategy"} if blueprint.spec.autoscaling else set()
    hashed: dict[str, Any] = {
        "head_group_spec": {"template"},
        "worker_group_specs": {"__all__": {"template", *scaled}},
    }
    rest = blueprint.spec.model_dump(mode="json", exclude=hashed, exclude_defaults=True)
    return digest([resource.meta.uid, cluster_hash(blueprint.cluster), rest, "suspend" in resource.spec])
