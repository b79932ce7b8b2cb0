"""`clusterSpec` as the spec of a RayCluster."""

from raycontroller.apiserver.errors import invalid
from raycontroller.apiserver.translate.budget import Budget
from raycontroller.apiserver.translate.environment import environment_reply, variables_and_sources
from raycontroller.apiserver.translate.fields import sparse
from raycontroller.apiserver.translate.groups import (
    Shared,
    head_group,
    head_reply,
    worker_group,
    worker_reply,
)
from raycontroller.apiserver.translate.volumes import mounts, volumes, volumes_reply
from raycontroller.apiserver.wire.cluster_spec import AutoscalerOptions, ClusterSpec
from raycontroller.kube.objects import Manifest

_OPTIONS = "clusterSpec.autoscalerOptions"
# These have one name and one form in a body and in a manifest.
_SAME_OPTIONS = ("idleTimeoutSeconds", "upscalingMode", "image", "imagePullPolicy")


def template_names(given: ClusterSpec | None) -> set[str]:
    groups = (given.head_group_spec, *given.worker_group_spec) if given else ()
    return {group.compute_template for group in groups}


def cluster_spec(given: ClusterSpec, shared: Shared) -> Manifest:
    budget = Budget()
    head = budget.spend(head_group(given.head_group_spec, shared, "clusterSpec.headGroupSpec"))
    workers = [
        budget.spend(worker_group(group, shared, f"clusterSpec.workerGroupSpec[{index}]"))
        for index, group in enumerate(given.worker_group_spec)
    ]
    options = given.autoscaler_options if given.enable_in_tree_autoscaling else AutoscalerOptions()
    _offer_volumes(head["template"]["spec"], options)
    return {
        "rayVersion": shared.version or None,
        "headGroupSpec": head,
        "workerGroupSpecs": workers or None,
        "headServiceAnnotations": given.head_service_annotations or None,
        "enableInTreeAutoscaling": given.enable_in_tree_autoscaling or None,
        "autoscalerOptions": _autoscaler(options),
    }


def cluster_spec_reply(spec: Manifest) -> Manifest:
    version, head = spec.get("rayVersion", ""), spec.get("headGroupSpec", {})
    options = spec.get("autoscalerOptions")
    return sparse(
        {
            "headGroupSpec": head_reply(head, version),
            "workerGroupSpec": [worker_reply(group, version) for group in spec.get("workerGroupSpecs", ())],
            "headServiceAnnotations": spec.get("headServiceAnnotations"),
            "enableInTreeAutoscaling": spec.get("enableInTreeAutoscaling"),
            "autoscalerOptions": options
            and _autoscaler_reply(options, head.get("template", {}).get("spec", {})),
        }
    )


def _autoscaler(given: AutoscalerOptions) -> Manifest:
    amounts = {"cpu": given.cpu or "500m", "memory": given.memory or "512Mi"}
    same = given.model_dump(exclude={"envs", "volumes"})
    return {
        **{key: same[key] or None for key in _SAME_OPTIONS},
        "resources": {"requests": amounts, "limits": amounts} if given.cpu or given.memory else None,
        "volumeMounts": mounts(given.volumes) or None,
        **variables_and_sources(given.envs, f"{_OPTIONS}.envs"),
    }


def _offer_volumes(head_pod: Manifest, given: AutoscalerOptions) -> None:
    """The autoscaler runs in the head Pod, which must have what it mounts."""
    present = {volume["name"]: volume for volume in head_pod["volumes"] or ()}
    new = [each for each in given.volumes if each.name not in present or each.source]
    for name, volume in volumes(new, f"{_OPTIONS}.volumes").items():
        if present.setdefault(name, volume) != volume:
            raise invalid(f"{_OPTIONS}.volumes", f"the head has another volume named {name}; rename one")
    head_pod["volumes"] = list(present.values()) or None


def _autoscaler_reply(options: Manifest, head_pod: Manifest) -> Manifest:
    limits = options.get("resources", {}).get("limits", {})
    return sparse(
        {
            **{key: options.get(key) for key in _SAME_OPTIONS},
            **{key: str(limits.get(key, "")) for key in ("cpu", "memory")},
            "envs": environment_reply(options.get("env", ()), options.get("envFrom", ())),
            "volumes": volumes_reply(head_pod, options),
        }
    )
