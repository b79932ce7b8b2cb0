"""Schemas of Kubernetes' own types, read from kubernetes_asyncio's generated classes.

The classes know each field's name and rough type, and whether it is required. The tables add the rest, and
a test holds the result against a real API server. Descriptions are left out: they would not fit in a CRD.
"""

import re
from functools import cache
from types import SimpleNamespace

from pydantic.alias_generators import to_snake

from raycontroller.api.model import INT_OR_STRING_SCHEMA, QUANTITY_SCHEMA, TIME_SCHEMA, keyed_by
from raycontroller.kube.library import import_alone
from raycontroller.kube.objects import Manifest

_STRING: Manifest = {"type": "string"}
_INT64: Manifest = {"type": "integer", "format": "int64"}
_SCALARS: dict[str, Manifest] = {
    "bool": {"type": "boolean"},
    "datetime": TIME_SCHEMA,
    "int": {"type": "integer", "format": "int32"},
    "object": INT_OR_STRING_SCHEMA,
    "str": _STRING,
}

# What a field, or each of its items, really holds.
_EXACT_TYPES = {
    "V1Condition.observedGeneration": _INT64,
    "V1EmptyDirVolumeSource.sizeLimit": QUANTITY_SCHEMA,
    "V1PodSecurityContext.fsGroup": _INT64,
    "V1PodSecurityContext.runAsGroup": _INT64,
    "V1PodSecurityContext.runAsUser": _INT64,
    "V1PodSecurityContext.supplementalGroups": _INT64,
    "V1PodSpec.activeDeadlineSeconds": _INT64,
    "V1PodSpec.overhead": QUANTITY_SCHEMA,
    "V1PodSpec.terminationGracePeriodSeconds": _INT64,
    "V1Probe.terminationGracePeriodSeconds": _INT64,
    "V1ResourceFieldSelector.divisor": QUANTITY_SCHEMA,
    "V1ResourceRequirements.limits": QUANTITY_SCHEMA,
    "V1ResourceRequirements.requests": QUANTITY_SCHEMA,
    "V1SecurityContext.runAsGroup": _INT64,
    "V1SecurityContext.runAsUser": _INT64,
    "V1ServiceAccountTokenProjection.expirationSeconds": _INT64,
    "V1SleepAction.seconds": _INT64,
    "V1Toleration.tolerationSeconds": _INT64,
    "V1VolumeResourceRequirements.limits": QUANTITY_SCHEMA,
    "V1VolumeResourceRequirements.requests": QUANTITY_SCHEMA,
}

# How server-side apply merges a list. It replaces any other list whole.
_LISTS = {
    "V1Container.env": keyed_by("name"),
    "V1Container.ports": keyed_by("containerPort", "protocol"),
    "V1Container.volumeDevices": keyed_by("devicePath"),
    "V1Container.volumeMounts": keyed_by("mountPath"),
    "V1ContainerRestartRuleOnExitCodes.values": {"x-kubernetes-list-type": "set"},
    "V1PodSpec.containers": keyed_by("name"),
    "V1PodSpec.ephemeralContainers": keyed_by("name"),
    "V1PodSpec.hostAliases": keyed_by("ip"),
    "V1PodSpec.imagePullSecrets": keyed_by("name"),
    "V1PodSpec.initContainers": keyed_by("name"),
    "V1PodSpec.resourceClaims": keyed_by("name"),
    "V1PodSpec.schedulingGates": keyed_by("name"),
    "V1PodSpec.topologySpreadConstraints": keyed_by("topologyKey", "whenUnsatisfiable"),
    "V1PodSpec.volumes": keyed_by("name"),
    "V1ResourceRequirements.claims": keyed_by("name"),
    "V1ServiceSpec.ports": keyed_by("port", "protocol"),
    "V1ServiceStatus.conditions": keyed_by("type"),
}

# Types and fields that server-side apply replaces whole.
_ATOMIC = {
    "V1ConfigMapEnvSource",
    "V1ConfigMapKeySelector",
    "V1ConfigMapProjection",
    "V1ConfigMapVolumeSource",
    "V1FileKeySelector",
    "V1LabelSelector",
    "V1LocalObjectReference",
    "V1NodeSelector",
    "V1NodeSelectorTerm",
    "V1ObjectFieldSelector",
    "V1PodSpec.nodeSelector",
    "V1ResourceFieldSelector",
    "V1SecretEnvSource",
    "V1SecretKeySelector",
    "V1SecretProjection",
    "V1ServiceSpec.selector",
    "V1TypedLocalObjectReference",
}

# Stored specs hold these. Adding or dropping one would change them, and so restart Pods.
_DEFAULTS = {
    "V1AzureDiskVolumeSource.fsType": "ext4",
    "V1AzureDiskVolumeSource.readOnly": False,
    "V1ConfigMapEnvSource.name": "",
    "V1ConfigMapKeySelector.name": "",
    "V1ConfigMapProjection.name": "",
    "V1ConfigMapVolumeSource.name": "",
    "V1ContainerPort.protocol": "TCP",
    "V1FileKeySelector.optional": False,
    "V1GRPCAction.service": "",
    "V1ISCSIVolumeSource.iscsiInterface": "default",
    "V1LocalObjectReference.name": "",
    "V1RBDVolumeSource.keyring": "/etc/ceph/keyring",
    "V1RBDVolumeSource.pool": "rbd",
    "V1RBDVolumeSource.user": "admin",
    "V1ScaleIOVolumeSource.fsType": "xfs",
    "V1ScaleIOVolumeSource.storageMode": "ThinProvisioned",
    "V1SecretEnvSource.name": "",
    "V1SecretKeySelector.name": "",
    "V1SecretProjection.name": "",
    "V1ServicePort.protocol": "TCP",
}

# All that makes sense in a template's metadata. Go clients also send `creationTimestamp: null`, which the
# API server drops without complaint only if the field is known.
_TEMPLATE_METADATA = {"annotations", "creationTimestamp", "finalizers", "labels", "name", "namespace"}

_COLLECTION = re.compile(r"list\[(?P<item>.+)\]|dict[(\[]str, (?P<value>.+)[)\]]")


@cache
def builtin_schema(type_name: str) -> Manifest:
    """The result is shared: copy it before changing it."""
    module = import_alone(
        "kubernetes_asyncio",
        f"client.models.{to_snake(type_name)}",
        {"client.configuration": {"Configuration": None}},
    )
    model = getattr(module, type_name)
    # An ephemeral container repeats a container's fields.
    owner = type_name.replace("V1EphemeralContainer", "V1Container")
    properties = {
        name: _field_schema(f"{owner}.{name}", model.openapi_types[attribute])
        for attribute, name in model.attribute_map.items()
        if type_name != "V1ObjectMeta" or name in _TEMPLATE_METADATA
    }
    schema: Manifest = {"type": "object", "properties": properties} | _map_type(type_name)
    if required := [
        name for attribute, name in model.attribute_map.items() if _is_required(model, attribute)
    ]:
        schema["required"] = required
    return schema


def _field_schema(field: str, type_name: str) -> Manifest:
    default = {"default": _DEFAULTS[field]} if field in _DEFAULTS else {}
    return _value_schema(field, type_name) | _LISTS.get(field, {}) | _map_type(field) | default


def _value_schema(field: str, type_name: str) -> Manifest:
    collection = _COLLECTION.fullmatch(type_name)
    if collection is None:
        return _EXACT_TYPES.get(field) or _SCALARS.get(type_name) or builtin_schema(type_name)
    if collection["item"]:
        return {"type": "array", "items": _value_schema(field, collection["item"])}
    return {"type": "object", "additionalProperties": _value_schema(field, collection["value"])}


def _map_type(name: str) -> Manifest:
    return {"x-kubernetes-map-type": "atomic"} if name in _ATOMIC else {}


def _is_required(model: type, attribute: str) -> bool:
    """Only its setter knows, and says so by refusing None."""
    instance: object = object.__new__(model)
    vars(instance)["local_vars_configuration"] = SimpleNamespace(client_side_validation=True)
    try:
        setattr(instance, attribute, None)
    except ValueError:
        return True
    return False
