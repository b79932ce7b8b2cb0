"""`computeTemplate` on a group of a manifest that is passed through to Kubernetes."""

from collections.abc import Mapping

from pydantic import ValidationError

from raycontroller.api import labels
from raycontroller.api.validation.errors import type_problem
from raycontroller.api.validation.shapes import PodTemplateShape
from raycontroller.apiserver.errors import Code, Failure, invalid
from raycontroller.apiserver.translate import templates
from raycontroller.apiserver.translate.budget import Budget
from raycontroller.apiserver.translate.groups import HEAD_CONTAINER, WORKER_CONTAINER
from raycontroller.apiserver.wire.templates import ComputeTemplate
from raycontroller.kube.objects import Manifest

KEY = "computeTemplate"
CLUSTER_AT = {
    "rayclusters": ("spec",),
    "rayjobs": ("spec", "rayClusterSpec"),
    "rayservices": ("spec", "rayClusterConfig"),
}


def templated_groups(document: object, plural: str) -> dict[str, Manifest]:
    """The groups that name a template, by their path. Any other fault is for Kubernetes to find."""
    cluster, field = document, ".".join(CLUSTER_AT[plural])
    for key in CLUSTER_AT[plural]:
        cluster = cluster.get(key) if isinstance(cluster, dict) else None
    if not isinstance(cluster, dict):
        return {}
    groups = {f"{field}.headGroupSpec": cluster.get("headGroupSpec")}
    if isinstance(workers := cluster.get("workerGroupSpecs"), list):
        groups |= {f"{field}.workerGroupSpecs[{index}]": group for index, group in enumerate(workers)}
    return {
        path: group
        for path, group in groups.items()
        if isinstance(group, dict) and group.get(KEY) is not None
    }


def apply_templates(groups: Mapping[str, Manifest], known: Mapping[str, ComputeTemplate]) -> None:
    budget = Budget()
    for field, group in groups.items():
        name = str(group.pop(KEY))
        if name not in known:
            raise Failure(Code.UNPROCESSABLE, f"{field}.{KEY}: this namespace has no template {name[:100]}")
        try:
            PodTemplateShape.model_validate(group.get("template"), by_name=False)
        except ValidationError as error:
            raise invalid(*type_problem(f"{field}.template", error)) from None
        _apply(group["template"], known[name])
        budget.spend(group)


def _apply(pods: Manifest, template: ComputeTemplate) -> None:
    pods.setdefault("metadata", {}).setdefault("annotations", {})[labels.COMPUTE_TEMPLATE] = template.name
    pod = pods["spec"]
    # The first container runs Ray whatever its name, unless another has one of the usual names.
    named = [each for each in pod["containers"] if each["name"] in (HEAD_CONTAINER, WORKER_CONTAINER)]
    for container in pod["containers"]:
        runs_ray = container is (named or pod["containers"])[0]
        amounts = templates.size(template) | (templates.devices(template) if runs_ray else {})
        for kind in ("requests", "limits"):
            container.setdefault("resources", {}).setdefault(kind, {}).update(amounts)
    present = pod.get("tolerations") or []
    if isinstance(present, list) and (
        new := [each for each in templates.tolerations(template) if each not in present]
    ):
        pod["tolerations"] = present + new
