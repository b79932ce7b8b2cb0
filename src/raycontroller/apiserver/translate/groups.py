"""The head group and the worker groups."""

from collections.abc import Mapping
from dataclasses import dataclass

from raycontroller.api import labels
from raycontroller.apiserver.errors import invalid
from raycontroller.apiserver.translate import templates
from raycontroller.apiserver.translate.environment import environment_reply, variables
from raycontroller.apiserver.translate.fields import sparse
from raycontroller.apiserver.translate.volumes import mounts, volumes, volumes_reply
from raycontroller.apiserver.wire.cluster_spec import Group, HeadGroupSpec, WorkerGroupSpec
from raycontroller.apiserver.wire.templates import ComputeTemplate
from raycontroller.kube.objects import Manifest

HEAD_CONTAINER = "ray-head"
WORKER_CONTAINER = "ray-worker"

_HEAD_PORTS = {"redis": 6379, "head": 10001, "dashboard": 8265, "metrics": 8080}
_SERVE_PORTS = {"dashboard-agent": 52365, "serve": 8000}
_OWN_ANNOTATIONS = (labels.COMPUTE_TEMPLATE, labels.COMPUTE_IMAGE)


def _from_pod(path: str) -> Manifest:
    return {"valueFrom": {"fieldRef": {"fieldPath": path}}}


def _from_resource(resource: str) -> Manifest:
    return {"valueFrom": {"resourceFieldRef": {"containerName": WORKER_CONTAINER, "resource": resource}}}


_HEAD_VARIABLES: Mapping[str, Manifest] = {"MY_POD_IP": _from_pod("status.podIP")}
_WORKER_VARIABLES: Mapping[str, Manifest] = {
    "RAY_DISABLE_DOCKER_CPU_WARNING": {"value": "1"},
    "TYPE": {"value": "worker"},
    "CPU_REQUEST": _from_resource("requests.cpu"),
    "CPU_LIMITS": _from_resource("limits.cpu"),
    "MEMORY_REQUESTS": _from_resource("requests.memory"),
    "MEMORY_LIMITS": _from_resource("limits.memory"),
    "MY_POD_NAME": _from_pod("metadata.name"),
    **_HEAD_VARIABLES,
}


@dataclass(frozen=True, slots=True)
class Shared:
    """What all groups of a cluster take from outside themselves."""

    version: str
    templates: Mapping[str, ComputeTemplate]
    variables: Mapping[str, Manifest]
    serves: bool


def head_group(given: HeadGroupSpec, shared: Shared, field: str) -> Manifest:
    ports = _HEAD_PORTS | (_SERVE_PORTS if shared.serves else {})
    container = {
        "name": HEAD_CONTAINER,
        "ports": [{"name": name, "containerPort": port} for name, port in ports.items()],
    }
    return {
        "serviceType": given.service_type or None,
        "enableIngress": given.enable_ingress or None,
        **_group(given, container, _HEAD_VARIABLES, shared, field),
    }


def worker_group(given: WorkerGroupSpec, shared: Shared, field: str) -> Manifest:
    if not given.min_replicas and given.replicas > given.max_replicas:
        raise invalid(f"{field}.replicas", f"is above maxReplicas ({given.max_replicas})")
    # There is no `ray stop` hook: it would kill the tasks that a drain lets finish.
    container = {"name": WORKER_CONTAINER, "ports": [{"containerPort": 80}]}
    return {
        "groupName": given.group_name,
        "replicas": given.replicas,
        "minReplicas": given.min_replicas or given.replicas,
        "maxReplicas": given.max_replicas,
        **_group(given, container, _WORKER_VARIABLES, shared, field),
    }


def head_reply(group: Manifest, version: str) -> Manifest:
    return _group_reply(group, ("serviceType", "enableIngress"), _HEAD_VARIABLES, version)


def worker_reply(group: Manifest, version: str) -> Manifest:
    same = ("groupName", "replicas", "minReplicas", "maxReplicas")
    return _group_reply(group, same, _WORKER_VARIABLES, version)


def _default_image(version: str) -> str:
    return f"rayproject/ray:{version}"


def _group(
    given: Group, container: Manifest, usual: Mapping[str, Manifest], shared: Shared, field: str
) -> Manifest:
    template = shared.templates.get(given.compute_template)
    if template is None:
        raise invalid(f"{field}.computeTemplate", f"this namespace has no template {given.compute_template}")
    if not (given.image or shared.version):
        raise invalid(f"{field}.image", "is required, unless version is given")
    amounts = templates.size(template) | templates.devices(template)
    env = {name: {"name": name, **source} for name, source in usual.items()}
    env |= {**shared.variables, **variables(given.environment, f"{field}.environment")}
    capabilities = given.security_context.capabilities
    container = container | {
        "image": given.image or _default_image(shared.version),
        "imagePullPolicy": given.image_pull_policy or "IfNotPresent",
        "resources": {"requests": amounts, "limits": amounts},
        "env": list(env.values()),
        "volumeMounts": mounts(given.volumes) or None,
        "securityContext": {
            "privileged": given.security_context.privileged,
            "capabilities": sparse({"add": list(capabilities.add), "drop": list(capabilities.drop)}) or None,
        },
    }
    pod = {
        "containers": [container],
        "volumes": list(volumes(given.volumes, f"{field}.volumes").values()) or None,
        "tolerations": templates.tolerations(template) or None,
        "serviceAccountName": given.service_account or None,
        "imagePullSecrets": [{"name": given.image_pull_secret}] if given.image_pull_secret else None,
    }
    own = {labels.COMPUTE_TEMPLATE: template.name, labels.COMPUTE_IMAGE: given.image}
    metadata = {"labels": given.labels or None, "annotations": given.annotations | own}
    return {"rayStartParams": given.ray_start_params, "template": {"metadata": metadata, "spec": pod}}


def _group_reply(
    group: Manifest, same: tuple[str, ...], usual: Mapping[str, Manifest], version: str
) -> Manifest:
    template = group.get("template", {})
    metadata, pod = template.get("metadata", {}), template.get("spec", {})
    container = (pod.get("containers") or [{}])[0]
    annotations = metadata.get("annotations", {})
    image = container.get("image")
    is_default = not annotations.get(labels.COMPUTE_IMAGE) and image == _default_image(version)
    env = (entry for entry in container.get("env", ()) if not _is_usual(entry, usual))
    security = container.get("securityContext", {})
    return sparse(
        {
            **{key: group.get(key) for key in same},
            "computeTemplate": annotations.get(labels.COMPUTE_TEMPLATE),
            "image": None if is_default else image,
            "imagePullPolicy": container.get("imagePullPolicy"),
            "imagePullSecret": (pod.get("imagePullSecrets") or [{}])[0].get("name"),
            "rayStartParams": group.get("rayStartParams"),
            "serviceAccount": pod.get("serviceAccountName"),
            "environment": environment_reply(env),
            "volumes": volumes_reply(pod, container),
            "labels": metadata.get("labels"),
            "annotations": {key: value for key, value in annotations.items() if key not in _OWN_ANNOTATIONS},
            "securityContext": {
                key: security[key] for key in ("capabilities", "privileged") if key in security
            },
        }
    )


def _is_usual(entry: Manifest, usual: Mapping[str, Manifest]) -> bool:
    known = usual.get(entry["name"])
    if known is None:
        return False
    ours = {"name": entry["name"], **known}
    # KubeRay adds a divisor to a reference, which no reply shows.
    return entry == ours or environment_reply([entry]) == environment_reply([ours])
