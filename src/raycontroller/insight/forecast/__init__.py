"""What the operator would do about an edit."""

from dataclasses import replace
from datetime import datetime

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_CRON_JOBS, RAY_JOBS, RAY_SERVICES
from raycontroller.insight.edits import Edit
from raycontroller.insight.family import Family
from raycontroller.insight.forecast.clusters import cluster_effects
from raycontroller.insight.forecast.effects import Action, Effect, Situation, counted
from raycontroller.insight.forecast.jobs import cron_job_effects, job_effects
from raycontroller.insight.forecast.services import service_effects
from raycontroller.insight.rendering import Renderer
from raycontroller.kube.resources import Resource
from raycontroller.reconcilers.objects import RayObject
from raycontroller.settings import Settings

_EFFECTS = {
    RAY_CLUSTERS: cluster_effects,
    RAY_CRON_JOBS: cron_job_effects,
    RAY_JOBS: job_effects,
    RAY_SERVICES: service_effects,
}


def of_creation(kind: Resource, resource: RayObject, settings: Settings) -> list[Effect]:
    """Raises InvalidSpec."""
    pods = sum(child.pods for child in Renderer(settings).children(kind.kind, resource))
    when = " for each tick" if kind == RAY_CRON_JOBS else ""
    when += " once it is resumed" if resource.spec.get("suspend") else ""
    return [Effect(Action.CREATE, f"It is new, and gets {counted(pods)} of Ray{when}")]


def of_edit(family: Family, edit: Edit, settings: Settings, now: datetime) -> list[Effect]:
    """Empty for an edit that changes nothing. Raises InvalidSpec."""
    after = edit.after
    # Rendering runs every check that the operator would.
    Renderer(settings).children(family.kind.kind, after)
    if not edit.changes:
        return []
    if after.deleting or after.managed_elsewhere:
        why = "is being deleted" if after.deleting else "is managed by another controller"
        return [Effect(Action.IN_PLACE, f"The operator does nothing about it, since it {why}")]
    effects = list(_EFFECTS[family.kind](Situation(replace(family, resource=after), edit, settings, now)))
    if after.paused:
        effects.insert(0, Effect(Action.IN_PLACE, f"Nothing happens until {labels.PAUSED} is removed"))
    return effects or [Effect(Action.IN_PLACE, "No Pod restarts")]
