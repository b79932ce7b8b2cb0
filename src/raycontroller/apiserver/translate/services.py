"""Services."""

from collections.abc import Callable, Mapping, Set

from raycontroller.api import labels
from raycontroller.api.gates import Gate
from raycontroller.api.resources import RAY_SERVICES
from raycontroller.api.validation import parse_service, serve_config_of
from raycontroller.apiserver.errors import Code, Failure, invalid
from raycontroller.apiserver.translate import graph
from raycontroller.apiserver.translate.cluster_spec import cluster_spec
from raycontroller.apiserver.translate.fields import sparse
from raycontroller.apiserver.translate.groups import Shared
from raycontroller.apiserver.translate.overlay import overlay
from raycontroller.apiserver.translate.resources import common_reply, manifest, stamp
from raycontroller.apiserver.wire.services import Service, ServicePatch
from raycontroller.apiserver.wire.templates import ComputeTemplate
from raycontroller.kube.objects import Manifest

_THRESHOLDS = ("serviceUnhealthySecondThreshold", "deploymentUnhealthySecondThreshold")


def ray_service(given: Service, templates: Mapping[str, ComputeTemplate]) -> Manifest:
    return manifest(RAY_SERVICES, given, overlay({}, _spec(given, templates)), {}, stamp(labels.CREATED_AT))


def validate_service(service: Manifest, gates: Set[Gate]) -> None:
    serve_config_of(parse_service(service, gates))


def replaced(stored: Manifest, given: Service, templates: Mapping[str, ComputeTemplate]) -> Manifest:
    current = stored["metadata"]["generation"]
    if given.generation not in (0, current):
        message = (
            f"generation: is {given.generation}, and the service is now at {current}; get it and try again"
        )
        raise Failure(Code.CONFLICT, message)
    return _updated(
        stored, overlay(stored.get("spec", {}), _spec(given, templates)), {labels.USER: given.user}
    )


def patched(stored: Manifest, patch: ServicePatch, warn: Callable[[str], None]) -> Manifest:
    if not (patch.worker_group_update_spec or patch.serve_deployment_graph_spec):
        raise invalid("body", f"needs workerGroupUpdateSpec or {graph.FIELD}")
    spec = dict(stored.get("spec", {}))
    if patch.worker_group_update_spec:
        cluster = spec.get("rayClusterConfig", {})
        spec["rayClusterConfig"] = cluster | {"workerGroupSpecs": _resized(cluster, patch, warn)}
    if patch.serve_deployment_graph_spec:
        before = graph.stored_graph(spec.get("serveConfigV2", ""))
        if before is None:
            raise invalid(graph.FIELD, "the service has a serveConfigV2 instead; change that with PUT")
        after = graph.patched_graph(before, patch.serve_deployment_graph_spec, warn)
        spec["serveConfigV2"] = graph.serve_config_text(after)
    return _updated(stored, spec, {})


def service_reply(stored: Manifest) -> Manifest:
    spec = stored.get("spec", {})
    text = spec.get("serveConfigV2", "")
    as_graph = graph.stored_graph(text)
    return sparse(
        {
            **common_reply(stored, spec.get("rayClusterConfig")),
            **({graph.FIELD: graph.graph_reply(as_graph)} if as_graph else {"serveConfigV2": text}),
            **{key: spec.get(key) for key in _THRESHOLDS},
            "generation": str(stored["metadata"]["generation"]),
            "deleteAt": stored["metadata"].get("deletionTimestamp"),
        }
    ) | {"rayServiceStatus": _status_reply(_shown_status(stored))}


def _spec(given: Service, templates: Mapping[str, ComputeTemplate]) -> Manifest:
    as_graph = given.serve_deployment_graph_spec
    if bool(as_graph) == bool(given.serve_config_v2.strip()):
        raise invalid("serveConfigV2", f"give either this or {graph.FIELD}")
    return {
        "serveConfigV2": graph.serve_config_text(as_graph) if as_graph else given.serve_config_v2,
        "serveConfig": None,
        "serviceUnhealthySecondThreshold": given.service_unhealthy_second_threshold or None,
        "deploymentUnhealthySecondThreshold": given.deployment_unhealthy_second_threshold or None,
        "rayClusterConfig": cluster_spec(
            given.cluster_spec, Shared(given.version, templates, {}, serves=True)
        ),
    }


def _updated(stored: Manifest, spec: Manifest, own_labels: Mapping[str, str]) -> Manifest:
    metadata = stored["metadata"]
    changed = {
        "labels": metadata["labels"] | own_labels,
        "annotations": metadata.get("annotations", {}) | stamp(labels.UPDATED_AT),
    }
    return stored | {"metadata": metadata | changed, "spec": spec}


def _resized(cluster: Manifest, patch: ServicePatch, warn: Callable[[str], None]) -> list[Manifest]:
    groups = cluster.get("workerGroupSpecs", ())
    sizes = {}
    for index, size in enumerate(patch.worker_group_update_spec):
        if size.min_replicas > size.max_replicas:
            raise invalid(
                f"workerGroupUpdateSpec[{index}].minReplicas", f"is above maxReplicas ({size.max_replicas})"
            )
        sizes[size.group_name] = size.model_dump()
    for name in sorted(sizes.keys() - {group["groupName"] for group in groups}):
        warn(f'skipped the unknown worker group "{name}"')
    return [group | sizes.get(group["groupName"], {}) for group in groups]


def _shown_status(stored: Manifest) -> Manifest:
    """That of the cluster that serves. Until there is one, the pending one tells why."""
    status = stored.get("status", {})
    active: Manifest = status.get("activeServiceStatus", {})
    return active if active.get("rayClusterName") else status.get("pendingServiceStatus", {})


def _status_reply(status: Manifest) -> Manifest:
    cluster = status.get("rayClusterStatus", {})
    applications = [_application_reply(*each) for each in status.get("applicationStatuses", {}).items()]
    return sparse(
        {
            "rayClusterName": status.get("rayClusterName"),
            "rayClusterState": cluster.get("state"),
            "serviceEndpoint": cluster.get("endpoints"),
            "serveApplicationStatus": applications,
        }
    )


def _application_reply(name: str, status: Manifest) -> Manifest:
    deployments = [
        sparse({"deploymentName": key, **_health(each)})
        for key, each in status.get("serveDeploymentStatuses", {}).items()
    ]
    return sparse({"name": name, **_health(status), "serveDeploymentStatus": deployments})


def _health(status: Manifest) -> Manifest:
    return {"status": status.get("status"), "message": status.get("message")}
