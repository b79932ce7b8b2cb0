"""Validation of a RayService."""

from collections.abc import Mapping, Set
from datetime import timedelta
from itertools import chain

from raycontroller.api import labels
from raycontroller.api.gates import Gate
from raycontroller.api.rayservice import INCREMENTAL, ClusterUpgradeOptions, RayServiceSpec
from raycontroller.api.resources import RAY_SERVICES
from raycontroller.api.service_names import head_service_name, preview_name
from raycontroller.api.validation.cluster import parse_cluster_spec
from raycontroller.api.validation.errors import InvalidSpec, Problem, Problems, reject, rejecting_types, under
from raycontroller.api.validation.names import check_name
from raycontroller.api.validation.shapes import ServiceShape
from raycontroller.api.validation.templates import HEAD_CONTAINER
from raycontroller.kube.duration import duration_seconds
from raycontroller.kube.objects import Manifest

# With a cluster's suffix and "-serve-svc" appended, it still fits a Service's name.
MAX_NAME_LENGTH = 47

_BAD_METADATA = "InvalidRayServiceMetadata"
_BAD_SPEC = "InvalidRayServiceSpec"

_MAX_TIMEOUT = timedelta(days=36500)


def parse_service(manifest: Manifest, gates: Set[Gate]) -> RayServiceSpec:
    """The spec of a RayService as the API server returns it. Raises InvalidSpec for the first fault.

    The YAML in it is left to `serve_config_of`, since a fault there stops nothing else.
    """
    metadata, raw = manifest["metadata"], manifest.get("spec", {})
    annotations = metadata.get("annotations", {})
    reject(check_name(metadata["name"], MAX_NAME_LENGTH), _BAD_METADATA)
    initializing_timeout(annotations)

    with rejecting_types("spec", _BAD_SPEC):
        spec = RayServiceSpec.model_validate(raw, by_name=False)
    with rejecting_types("spec.serveService", _BAD_SPEC):
        ServiceShape.model_validate(spec.serve_service or {}, by_name=False)
    cluster = parse_cluster_spec(
        raw["rayClusterConfig"],
        gates,
        annotations=annotations,
        creator=RAY_SERVICES.kind,
        field="spec.rayClusterConfig",
        reason=_BAD_SPEC,
    )
    spec = spec.model_copy(update={"ray_cluster_config": cluster})
    incremental = spec.upgrade_strategy.type == INCREMENTAL and Gate.RAY_SERVICE_INCREMENTAL_UPGRADE in gates
    problems = chain(
        under("rayClusterConfig", _check_cluster(spec)),
        _check_fields(spec),
        _check_serve_name(spec, metadata["name"]),
        _check_incremental(spec) if incremental else _check_serve_port(spec),
    )
    reject(under("spec", problems), _BAD_SPEC)
    return spec


def initializing_timeout(annotations: Mapping[str, str]) -> timedelta | None:
    """Raises InvalidSpec."""
    text = annotations.get(labels.INITIALIZING_TIMEOUT, "").strip()
    if not text:
        return None
    if not (seconds := duration_seconds(f"{text}s" if text.isdecimal() else text)):
        field = f"metadata.annotations[{labels.INITIALIZING_TIMEOUT}]"
        raise InvalidSpec(field, "must be a positive duration, such as 600, 90s or 1h30m", _BAD_METADATA)
    return timedelta(seconds=min(seconds, _MAX_TIMEOUT.total_seconds()))


def _check_cluster(spec: RayServiceSpec) -> Problems:
    cluster = spec.ray_cluster_config
    if cluster.auth_options.enable_k8s_token_auth:
        yield Problem("authOptions.enableK8sTokenAuth", "is not supported for a RayService; remove it")
    if (cluster.head_group_spec.head_service or {}).get("metadata", {}).get("name"):
        yield Problem(
            "headGroupSpec.headService.metadata.name",
            "would be the same for both clusters of an upgrade; remove it",
        )


def _check_fields(spec: RayServiceSpec) -> Problems:
    if spec.serve_config and spec.serve_config_v2:
        yield Problem("serveConfig", "cannot be given together with serveConfigV2; remove one of them")
    durations = {
        "rayClusterDeletionDelaySeconds": spec.ray_cluster_deletion_delay_seconds,
        "rayClusterDrainTimeoutSeconds": spec.ray_cluster_drain_timeout_seconds,
        "upgradeStrategy.warmupTimeoutSeconds": spec.upgrade_strategy.warmup_timeout_seconds,
    }
    for field, seconds in durations.items():
        if seconds < 0:
            yield Problem(field, "must be 0 or more")
    if spec.progress_deadline_seconds is not None and spec.progress_deadline_seconds <= 0:
        yield Problem("progressDeadlineSeconds", "must be 1 or more; remove it for no deadline")


def _check_serve_name(spec: RayServiceSpec, service: str) -> Problems:
    name = (spec.serve_service or {}).get("metadata", {}).get("name")
    if name in (head_service_name(service), preview_name(service)):
        yield Problem("serveService.metadata.name", "is that of another of its Services; choose another")


def _check_serve_port(spec: RayServiceSpec) -> Problems:
    declared = spec.ray_cluster_config.head_group_spec.ray_container.get("ports", ())
    detected = not declared or any(port.get("name", "").partition("-")[0] == "serve" for port in declared)
    if not (detected or (spec.serve_service or {}).get("spec", {}).get("ports")):
        yield Problem(
            f"rayClusterConfig.{HEAD_CONTAINER}.ports",
            "has no port named serve or serve-*; add one, or give ports in serveService",
        )


def _check_incremental(spec: RayServiceSpec) -> Problems:
    strategy = spec.upgrade_strategy
    if not spec.ray_cluster_config.autoscaling:
        yield Problem("rayClusterConfig.enableInTreeAutoscaling", f"must be true for {INCREMENTAL}")
    field = "upgradeStrategy.clusterUpgradeOptions"
    if strategy.cluster_upgrade_options is None:
        yield Problem(field, f"is required for {INCREMENTAL}")
    else:
        yield from under(field, _check_options(strategy.cluster_upgrade_options, strategy.promotion))


def _check_options(options: ClusterUpgradeOptions, promotion: str) -> Problems:
    if not 0 <= options.max_surge_percent <= 100:
        yield Problem("maxSurgePercent", "must be from 0 to 100")
    if not 0 <= options.step_size_percent <= options.max_surge_percent:
        yield Problem("stepSizePercent", f"must be from 0 to maxSurgePercent ({options.max_surge_percent})")
    if options.interval_seconds <= 0:
        yield Problem("intervalSeconds", "must be 1 or more")
    if not options.gateway_class_name:
        yield Problem("gatewayClassName", "is required")
    if not 0 <= options.hold_at_percent <= 100:
        yield Problem("holdAtPercent", "must be from 0 to 100")
    if options.hold_at_percent and promotion != "Manual":
        yield Problem("holdAtPercent", "holds nothing unless upgradeStrategy.promotion is Manual")
