"""Tells whether a Pod was built from the spec as it is now.

Running Pods carry these hashes, and a changed one can restart them. So they cover what the user wrote, never
what the operator makes of it, and only the fields listed here. A new field may join the list if it adds
nothing while it has its default; nothing else here may ever change.
"""

import hashlib
import json
from contextlib import suppress
from typing import Any

from raycontroller.api import labels
from raycontroller.api.model import Model
from raycontroller.api.raycluster import GroupSpec, WorkerGroupSpec
from raycontroller.kube.objects import Manifest
from raycontroller.kube.quantity import format_quantity, parse_quantity
from raycontroller.manifests import ports
from raycontroller.manifests.cluster import AUTH_MODE, AUTH_TOKEN, AUTH_TOKEN_PATH, Cluster

TEMPLATE_HASH = "ray.io/template-hash"

# Kueue edits these while a cluster runs, which must restart no Pod.
UNHASHED_POD_FIELDS = ("tolerations", "schedulingGates")

_AUTOSCALER_FIELDS = (
    "args",
    "command",
    "env",
    "env_from",
    "image",
    "image_pull_policy",
    "resources",
    "security_context",
    "version",
    "volume_mounts",
)
_REDIS_FIELDS = ("external_storage_namespace", "redis_address", "redis_password", "redis_username")

# A client written in Go adds or drops these when it rewrites a resource, say to scale it.
_SAME_AS_ABSENT = {
    "divisor": "0",
    "hostIPC": False,
    "hostNetwork": False,
    "hostPID": False,
    "initialDelaySeconds": 0,
    "protocol": "TCP",
    "readOnly": False,
    "stdin": False,
    "tty": False,
    "value": "",
}


def template_hash(cluster: Cluster, group: GroupSpec) -> str:
    """`group` is one of the cluster's."""
    name = group.group_name if isinstance(group, WorkerGroupSpec) else None
    if name not in cluster.hashes:
        cluster.hashes[name] = _hash(cluster, group)
    return cluster.hashes[name]


def _hash(cluster: Cluster, group: GroupSpec) -> str:
    pod_spec = {key: value for key, value in group.pod_spec.items() if key not in UNHASHED_POD_FIELDS}
    collector = cluster.spec.collector
    inputs = {
        "template": {**group.template, "spec": pod_spec},
        "group": _chosen(group, "labels", "ray_start_params", "resources"),
        "cluster": _chosen(cluster.spec, "ray_version"),
        "auth": _chosen(cluster.spec.auth_options, "enable_k8s_token_auth", "mode", "secret_name"),
        "headService": (cluster.head.head_service or {}).get("metadata", {}).get("name"),
        "tls": cluster.spec.tls_options.enabled or None,
        "collector": collector and _chosen(collector, "env", "image", "image_pull_policy", "resources"),
        "faultTolerant": cluster.fault_tolerant or None,
        "overwriteCommand": cluster.is_annotated(labels.OVERWRITE_COMMAND) or None,
        **(_worker_inputs(cluster, group) if isinstance(group, WorkerGroupSpec) else _head_inputs(cluster)),
    }
    return digest(_canonical(inputs))


def cluster_hash(cluster: Cluster) -> str:
    return digest([template_hash(cluster, group) for group in cluster.spec.groups])


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]


def _head_inputs(cluster: Cluster) -> Manifest:
    spec, inputs = cluster.spec, dict[str, object]()
    if spec.autoscaling:
        inputs["autoscaler"] = {"on": True, **_chosen(spec.autoscaler_options, *_AUTOSCALER_FIELDS)}
    if cluster.embedded_storage:
        inputs["storage"] = {"on": True, **_chosen(cluster.embedded_storage, "claim_name", "sub_path")}
    elif spec.gcs_fault_tolerance_options:
        inputs["redis"] = _chosen(spec.gcs_fault_tolerance_options, *_REDIS_FIELDS)
    elif cluster.fault_tolerant:
        inputs["storageNamespace"] = cluster.meta.annotations.get(labels.EXTERNAL_STORAGE_NAMESPACE) or None
    return inputs


def _worker_inputs(cluster: Cluster, group: WorkerGroupSpec) -> Manifest:
    spec = cluster.spec
    return {
        "hosts": _chosen(group, "num_of_hosts"),
        "gcsPort": cluster.head.ray_start_params.get(ports.GCS.param),
        "autoscalerV2": (spec.autoscaling and spec.autoscaler_options.version == "v2") or None,
        "headAuth": {name: cluster.head_variable(name) for name in (AUTH_MODE, AUTH_TOKEN, AUTH_TOKEN_PATH)},
    }


def _chosen(model: Model, *fields: str) -> Manifest:
    return model.model_dump(mode="json", include=set(fields), exclude_defaults=True)


def _canonical(value: Any, key: str = "", parent: str = "") -> Any:
    """One spelling for values that Kubernetes takes for the same."""
    if isinstance(value, dict):
        fields = ((name, _canonical(item, name, key)) for name, item in value.items())
        return {name: item for name, item in fields if item not in (None, {}, [], _SAME_AS_ABSENT.get(name))}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    if parent in ("limits", "requests") or key in ("sizeLimit", "divisor"):
        with suppress(ValueError):
            return format_quantity(parse_quantity(value))
    return value
