"""Ties an attempt to one Ray session, so that a head which lost its state never runs the job again.

The tie is a condition in `status.rayClusterStatus`. KubeRay's CRD keeps that too, a shared cluster stays
untouched, and it is stored in the same write as the state. It is true while the job may be running.
"""

from datetime import datetime

from raycontroller.kube.objects import Manifest
from raycontroller.runtime.conditions import Condition, find_condition, render_conditions, transition_time

_TYPE = "RaySession"


def tied(session: str) -> Condition:
    return Condition(_TYPE, True, "Tied", session)


def released(session: str) -> Condition:
    return Condition(_TYPE, False, "Released", session)


def find_tie(status: Manifest) -> Condition | None:
    return find_condition(status.get("rayClusterStatus", {}), _TYPE)


def with_tie(cluster_status: Manifest, tie: Condition | None, previous: Manifest, now: datetime) -> Manifest:
    """`previous` is the job's stored status."""
    conditions = [each for each in cluster_status.get("conditions", ()) if each["type"] != _TYPE]
    if tie:
        (rendered,) = render_conditions([tie], previous.get("rayClusterStatus", {}), 0, now)
        del rendered["observedGeneration"]
        conditions.append(rendered)
    return {**cluster_status, "conditions": conditions} if conditions else cluster_status


def released_at(status: Manifest) -> datetime | None:
    tie = find_tie(status)
    return transition_time(status["rayClusterStatus"], _TYPE) if tie and not tie.status else None
