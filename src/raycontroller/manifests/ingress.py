"""The way to the dashboard from outside: an Ingress, or a Route on OpenShift."""

from raycontroller.api import labels
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import INGRESSES, ROUTES
from raycontroller.manifests import ports
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.metadata import child, identity_labels, without_empty
from raycontroller.manifests.names import clip_name

# OpenShift's default host starts with the DNS label <route>-<namespace>.
_ROUTE_AND_NAMESPACE_LENGTH = 51

# A RayService's annotations can quote its Serve config, and more people may read an Ingress than a cluster.
_WITHHELD = (labels.ABANDONED_UPGRADE, labels.PAUSED, labels.SERVE_LEDGER)


def ingress(cluster: Cluster) -> Manifest | None:
    if not cluster.head.enable_ingress:
        return None
    options = cluster.head.ingress_options
    metadata = _metadata(cluster, f"{cluster.name}-head-ingress")
    path = {
        "path": options.path or "/",
        "pathType": options.path_type,
        "backend": {
            "service": {"name": cluster.head_service_name, "port": {"number": cluster.dashboard_port}}
        },
    }
    spec = {
        "ingressClassName": metadata["annotations"].pop(labels.INGRESS_CLASS, None),
        "rules": [without_empty({"host": options.host, "http": {"paths": [path]}})],
        "tls": list(options.tls),
    }
    return child(cluster, INGRESSES, metadata, spec=without_empty(spec))


def route(cluster: Cluster) -> Manifest | None:
    if not cluster.head.enable_ingress:
        return None
    room = max(_ROUTE_AND_NAMESPACE_LENGTH - len(cluster.meta.namespace), 1)
    name = f"{cluster.name}-head-route"[:room].rstrip("-")
    # A Route goes straight to the Pod: it takes the Pod's port number, or the Service port's name.
    port = ports.dashboard_service_port(cluster.head)
    target = port.get("targetPort") or port["port"]
    spec = {
        "to": {"kind": "Service", "name": cluster.head_service_name, "weight": 100},
        "port": {"targetPort": target if isinstance(target, int) else port["name"]},
        "wildcardPolicy": "None",
    }
    return child(cluster, ROUTES, _metadata(cluster, name), spec=spec)


def _metadata(cluster: Cluster, name: str) -> Manifest:
    """Users configure their ingress controller through the cluster's annotations."""
    return {
        "name": clip_name(name),
        "labels": identity_labels(cluster.name, labels.HEAD),
        "annotations": {
            key: value for key, value in cluster.meta.annotations.items() if key not in _WITHHELD
        },
    }
