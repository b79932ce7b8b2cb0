"""Rules for GCS fault tolerance, which can be set up by options or by annotations, but not by both."""

from collections.abc import Mapping, Set

from raycontroller.api import labels
from raycontroller.api.gates import Gate
from raycontroller.api.raycluster import (
    GCS_STORAGE_PATH,
    GCS_STORAGE_VOLUME,
    GcsFaultToleranceOptions,
    RayClusterSpec,
)
from raycontroller.api.validation.errors import Problem, Problems, under
from raycontroller.api.validation.features import needs_gate
from raycontroller.api.validation.groups import check_quantity
from raycontroller.api.validation.names import check_reference
from raycontroller.api.validation.templates import (
    HEAD_CONTAINER,
    HEAD_POD,
    forbid_head_param,
    forbid_head_variable,
)

_OPTIONS = "gcsFaultToleranceOptions"


def check_fault_tolerance(spec: RayClusterSpec, annotations: Mapping[str, str], gates: Set[Gate]) -> Problems:
    yield from forbid_head_param(spec, "redis-username", _belongs_in("redisUsername"))
    yield from forbid_head_variable(spec, "REDIS_USERNAME", _belongs_in("redisUsername"))
    options = spec.gcs_fault_tolerance_options
    if options or annotations.get(labels.FT_ENABLED, "").lower() != "true":
        yield from forbid_head_variable(spec, "RAY_REDIS_ADDRESS", _belongs_in("redisAddress"))
    if options is None:
        return
    yield from forbid_head_param(spec, "redis-password", _belongs_in("redisPassword"))
    yield from forbid_head_variable(spec, "REDIS_PASSWORD", _belongs_in("redisPassword"))
    for annotation in (labels.FT_ENABLED, labels.EXTERNAL_STORAGE_NAMESPACE):
        if annotations.get(annotation):
            yield Problem(_OPTIONS, f"conflicts with the annotation {annotation}; remove the annotation")
    if options.backend == "rocksdb":
        yield from under(_OPTIONS, _check_embedded_options(options, gates))
        yield from _check_embedded_head(spec)
    elif options.storage:
        yield Problem(f"{_OPTIONS}.storage", "is not used with Redis; remove it, or set backend to rocksdb")


def _belongs_in(field: str) -> str:
    return f"cannot be set here; use {_OPTIONS}.{field}"


def _check_embedded_options(options: GcsFaultToleranceOptions, gates: Set[Gate]) -> Problems:
    yield from needs_gate("backend", Gate.GCS_FAULT_TOLERANCE_EMBEDDED_STORAGE, gates)
    for_redis = {
        "redisAddress": options.redis_address,
        "redisUsername": options.redis_username,
        "redisPassword": options.redis_password,
        "externalStorageNamespace": options.external_storage_namespace,
    }
    for field, value in for_redis.items():
        if value:
            yield Problem(field, "is not used with the rocksdb backend; remove it")
    storage = options.storage
    if storage and storage.size:
        yield from check_quantity("storage.size", storage.size)
    if storage and storage.claim_name:
        yield from check_reference("storage.claimName", storage.claim_name)
        for_a_new_claim = {
            "size": storage.size,
            "storageClassName": storage.storage_class_name,
            "accessModes": storage.access_modes or None,
        }
        for field, setting in for_a_new_claim.items():
            if setting is not None:
                yield Problem(f"storage.{field}", "does not apply to your own claim; remove it or claimName")


def _check_embedded_head(spec: RayClusterSpec) -> Problems:
    taken = "is set by the operator for the rocksdb backend; remove it"
    head = spec.head_group_spec
    yield from forbid_head_variable(spec, "RAY_gcs_storage", taken)
    yield from forbid_head_variable(spec, "RAY_gcs_storage_path", taken)
    for index, mount in enumerate(head.ray_container.get("volumeMounts", ())):
        if mount["name"] == GCS_STORAGE_VOLUME or mount["mountPath"].rstrip("/") == GCS_STORAGE_PATH:
            what = f"a mount of {GCS_STORAGE_VOLUME} at {GCS_STORAGE_PATH}"
            yield Problem(f"{HEAD_CONTAINER}.volumeMounts[{index}]", f"{what} {taken}")
    for index, volume in enumerate(head.pod_spec.get("volumes", ())):
        if volume["name"] == GCS_STORAGE_VOLUME:
            yield Problem(f"{HEAD_POD}.volumes[{index}]", f"the volume {GCS_STORAGE_VOLUME} {taken}")
