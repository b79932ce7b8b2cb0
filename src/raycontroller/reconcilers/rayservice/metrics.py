"""The kuberay_service_* series."""

from functools import partial

from raycontroller.reconcilers.metrics import ResourceGauge, Sample
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.rayservice.conditions import (
    AWAITING_PROMOTION,
    DEGRADED,
    READY,
    SUSPENDED,
    SUSPENDING,
    UPGRADING,
)
from raycontroller.runtime.conditions import STALLED, find_condition, is_true


def _truth(type_: str, service: RayObject) -> Sample:
    return {"condition": str(is_true(service.status, type_)).lower()}, 1


def _truth_and_reason(type_: str, service: RayObject) -> Sample:
    condition = find_condition(service.status, type_)
    return {**_truth(type_, service)[0], "reason": condition.reason if condition else ""}, 1


def _unready(service: RayObject) -> Sample | None:
    if service.paused or any(is_true(service.status, type_) for type_ in (READY, SUSPENDING, SUSPENDED)):
        return None
    ready = find_condition(service.status, READY)
    return ({"reason": ready.reason}, 1) if ready and not service.deleting else None


GAUGES = (
    ResourceGauge("kuberay_service_info", "A RayService.", lambda service: ({}, 1)),
    ResourceGauge("kuberay_service_condition_ready", "Whether Pods take requests.", partial(_truth, READY)),
    ResourceGauge(
        "kuberay_service_condition_upgrade_in_progress",
        "Whether there is a pending cluster beside the active one.",
        partial(_truth, UPGRADING),
    ),
    ResourceGauge(
        "kuberay_service_condition_degraded",
        "Whether an application is failing or was rolled back, and why.",
        partial(_truth_and_reason, DEGRADED),
    ),
    ResourceGauge(
        "kuberay_service_condition_stalled",
        "Whether part of the spec cannot be carried out, and why.",
        partial(_truth_and_reason, STALLED),
    ),
    ResourceGauge(
        "kuberay_service_condition_awaiting_promotion",
        "Whether a new cluster is held for a person to promote.",
        partial(_truth, AWAITING_PROMOTION),
    ),
    ResourceGauge("kuberay_service_unready", "A service should be ready and is not, and why.", _unready),
)
