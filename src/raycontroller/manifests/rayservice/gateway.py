"""The Gateway and the HTTPRoute that divide traffic in an incremental upgrade."""

from collections.abc import Iterable

from raycontroller.api.service_names import serve_service_name
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import GATEWAYS, HTTP_ROUTES
from raycontroller.manifests import ports
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.rayservice.service import Service

# Both spell out the CRDs' defaults, because a stored list that differs from ours would look like drift.


def gateway(service: Service, class_name: str) -> Manifest:
    allowed = {"namespaces": {"from": "Same"}}
    listener = {"name": "http", "protocol": "HTTP", "port": 80, "allowedRoutes": allowed}
    spec = {"gatewayClassName": class_name, "listeners": [listener]}
    return service.child(GATEWAYS, {"name": gateway_name(service.name)}, spec)


def http_route(service: Service, weights: Iterable[tuple[Cluster, int]]) -> Manifest:
    namespace = service.meta.namespace
    parent = {
        "group": GATEWAYS.group,
        "kind": GATEWAYS.kind,
        "namespace": namespace,
        "name": gateway_name(service.name),
    }
    backends = [
        {
            "group": "",
            "kind": "Service",
            "namespace": namespace,
            "name": serve_service_name(cluster.name),
            "port": ports.serve_port(cluster.head),
            "weight": weight,
        }
        for cluster, weight in weights
    ]
    rule = {"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "backendRefs": backends}
    spec = {"parentRefs": [parent], "rules": [rule]}
    return service.child(HTTP_ROUTES, {"name": route_name(service.name)}, spec)


def gateway_name(service: str) -> str:
    return f"{service}-gateway"


def route_name(service: str) -> str:
    return f"{service}-httproute"
