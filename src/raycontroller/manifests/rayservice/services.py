"""The Services in front of a RayService's clusters."""

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_SERVICES
from raycontroller.api.service_names import preview_name, serve_service_name
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import SERVICES
from raycontroller.manifests import ports
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.metadata import controlled_by, origin_labels
from raycontroller.manifests.rayservice.service import Service
from raycontroller.manifests.services import head_service_spec, serve_label, serve_ports, stable_head_metadata


def head_service(service: Service, cluster: Cluster) -> Manifest:
    return service.child(SERVICES, stable_head_metadata(service.name, cluster), head_service_spec(cluster))


def serve_service(service: Service, cluster: Cluster) -> Manifest:
    template = service.spec.serve_service or {}
    written = template.get("metadata", {})
    metadata = {
        "name": written.get("name") or serve_service_name(service.name),
        "labels": written.get("labels", {}) | serve_label(service.name),
        "annotations": written.get("annotations"),
        "finalizers": written.get("finalizers"),
    }
    return service.child(SERVICES, metadata, _serve_spec(cluster, template.get("spec", {})))


def preview_service(service: Service, cluster: Cluster) -> Manifest:
    """Has no address outside Kubernetes, since what it leads to is not released."""
    offered = serve_service(service, cluster)["spec"]["ports"] or [_usual_port(cluster)]
    spec = {
        "type": "ClusterIP",
        "selector": _selector(cluster),
        "ports": [{key: value for key, value in port.items() if key != "nodePort"} for port in offered],
    }
    return service.child(SERVICES, {"name": preview_name(service.name)}, spec)


def backend_service(cluster: Cluster) -> Manifest:
    """One cluster's end of the HTTPRoute. It goes with the cluster.

    It lacks the cluster's label, by which the RayCluster's controller would take it for its own.
    """
    spec = _serve_spec(cluster, {})
    if all(port["name"] != ports.SERVE for port in spec["ports"]):
        spec["ports"].append(_usual_port(cluster))
    metadata = {"name": serve_service_name(cluster.name)}
    own_labels = origin_labels(RAY_SERVICES, cluster.meta) | serve_label(cluster.name)
    return controlled_by(RAY_CLUSTERS, cluster.meta, SERVICES, metadata, own_labels, spec=spec)


def _selector(cluster: Cluster) -> dict[str, str]:
    return {labels.CLUSTER: cluster.name, labels.SERVE: "true"}


def _usual_port(cluster: Cluster) -> Manifest:
    number = ports.serve_port(cluster.head)
    return {"name": ports.SERVE, "port": number, "targetPort": number}


def _serve_spec(cluster: Cluster, written: Manifest) -> Manifest:
    # The API server fills in a missing target only once, so it would not follow a later edit of the port.
    given = [{"targetPort": port["port"], **port} for port in written.get("ports", ())]
    by_name = {port.get("name"): port for port in given}
    return {
        **written,
        "type": written.get("type") or cluster.head.service_type or "ClusterIP",
        "selector": _selector(cluster),
        "ports": [by_name.get(port["name"], port) for port in serve_ports(cluster)] or given,
    }
