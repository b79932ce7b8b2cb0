"""The Services of a cluster. A RayJob or RayService builds its own from the same parts."""

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.api.service_names import head_service_name, serve_service_name
from raycontroller.api.validation import InvalidSpec
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import SERVICES
from raycontroller.manifests import ports
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.metadata import child, identifier, identity_labels, node_selector, origin_labels
from raycontroller.manifests.names import clip_label

# Workers must find the head, and each other, before any of them is ready.
_HEADLESS = {"clusterIP": "None", "publishNotReadyAddresses": True}


def head_service(cluster: Cluster) -> Manifest:
    written = (cluster.head.head_service or {}).get("metadata", {})
    own_labels = identity_labels(cluster.name, labels.HEAD) | node_selector(cluster, labels.HEAD)
    if app := cluster.head.template.get("metadata", {}).get("labels", {}).get(labels.APP_NAME):
        own_labels[labels.APP_NAME] = app
    metadata = {
        "name": cluster.head_service_name,
        "labels": written.get("labels", {}) | own_labels,
        "annotations": _written_annotations(cluster) | cluster.spec.head_service_annotations,
        "finalizers": written.get("finalizers"),
    }
    return child(cluster, SERVICES, metadata, spec=head_service_spec(cluster))


def stable_head_metadata(owner: str, cluster: Cluster) -> Manifest:
    """For the head Service of a RayJob or a RayService, whose name stays while its clusters change."""
    return {
        "name": head_service_name(owner),
        "labels": {labels.NODE_TYPE: labels.HEAD, labels.IDENTIFIER: identifier(owner, labels.HEAD)},
        "annotations": _written_annotations(cluster),
    }


def _written_annotations(cluster: Cluster) -> dict[str, str]:
    """Those of `headService`. They go with its spec, since they may keep a load balancer internal."""
    return dict((cluster.head.head_service or {}).get("metadata", {}).get("annotations", {}))


def head_service_spec(cluster: Cluster) -> Manifest:
    head = cluster.head
    written = (head.head_service or {}).get("spec", {})
    spec = {
        **written,
        "type": written.get("type") or head.service_type or "ClusterIP",
        "selector": node_selector(cluster, labels.HEAD),
        "ports": ports.head_service_ports(head),
    }
    wants_address = head.head_service is not None or cluster.settings.enable_ray_head_cluster_ip_service
    return spec | _HEADLESS if spec["type"] == "ClusterIP" and not wants_address else spec


def headless_service(cluster: Cluster) -> Manifest | None:
    """Gives the hosts of multi-host replicas DNS names."""
    if all(group.num_of_hosts <= 1 for group in cluster.spec.worker_group_specs):
        return None
    metadata = {"name": f"{cluster.name}-headless", "labels": {labels.HEADLESS_SERVICE: cluster.name}}
    spec = {"type": "ClusterIP", "selector": node_selector(cluster, labels.WORKER), **_HEADLESS}
    return child(cluster, SERVICES, metadata, spec=spec)


def serve_service(cluster: Cluster) -> Manifest | None:
    if cluster.meta.annotations.get(labels.ENABLE_SERVE_SERVICE) != "true":
        return None
    if not (offered := serve_ports(cluster)):
        raise InvalidSpec(
            "spec.headGroupSpec.template.spec.containers[0].ports",
            f"the annotation {labels.ENABLE_SERVE_SERVICE} needs a port named serve or serve-*",
            "InvalidRayClusterSpec",
        )
    metadata = {
        "name": serve_service_name(cluster.name),
        "labels": origin_labels(RAY_CLUSTERS, cluster.meta) | serve_label(cluster.name),
    }
    spec = {
        "type": cluster.head.service_type or "ClusterIP",
        "selector": {labels.CLUSTER: cluster.name},
        "ports": offered,
    }
    return child(cluster, SERVICES, metadata, spec=spec)


def serve_label(owner: str) -> dict[str, str]:
    return {labels.SERVE: clip_label(f"{owner}-serve")}


def serve_ports(cluster: Cluster) -> list[Manifest]:
    """Not marked as plain TCP, which a gateway would refuse to route requests to."""
    named = (port for port in ports.head_ports(cluster.head) if port["name"].partition("-")[0] == ports.SERVE)
    return [{key: value for key, value in port.items() if key != "appProtocol"} for port in named]
