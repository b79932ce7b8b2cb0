"""What the caches show of the way to a service's Pods: Services, their endpoints and the Gateway."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from raycontroller.api import labels
from raycontroller.kube.objects import Manifest, Meta, Object
from raycontroller.manifests.rayservice.services import serve_service_name
from raycontroller.reconcilers.rayservice.roles import Roles
from raycontroller.runtime.children import Child


@dataclass(frozen=True, slots=True)
class EndpointSlice(Object):
    ready: frozenset[str]
    """The uids of its ready Pods."""

    @classmethod
    def decode(cls, manifest: Manifest, previous: Self | None = None) -> Self:
        endpoints = (each for each in manifest.get("endpoints") or () if each["conditions"].get("ready"))
        uids = (each.get("targetRef", {}).get("uid") for each in endpoints)
        return cls(Meta.of(manifest), frozenset(filter(None, uids)))


@dataclass(frozen=True, slots=True)
class Routing:
    services: Sequence[Child] = ()
    """Those that the RayService controls."""
    backends: Sequence[Child] = ()
    """Those that its clusters control, for the route."""
    endpoints: int = 0
    gateway: Child | None = None
    route: Child | None = None

    def leads_to(self, cluster: str) -> bool:
        is_backend = serve_service_name(cluster) in self._weights()
        return is_backend or any(selected_cluster(service) == cluster for service in self.services)

    @property
    def gateway_fault(self) -> str | None:
        gateway = self.gateway
        fault = gateway and _fault(gateway, gateway.manifest.get("status", {}), "Accepted", "Programmed")
        return f"Gateway {gateway.name} {fault}" if gateway and fault else None

    def why_not_following(self, roles: Roles) -> str | None:
        """What keeps the Gateway from dividing traffic as `roles` say."""
        if self.gateway is None or self.route is None:
            return "the Gateway or its HTTPRoute does not exist"
        if fault := self.gateway_fault:
            return fault
        parents = self.route.manifest.get("status", {}).get("parents") or ()
        ours: Manifest = next(
            (each for each in parents if each["parentRef"]["name"] == self.gateway.name), {}
        )
        if fault := _fault(self.route, ours, "Accepted", "ResolvedRefs"):
            return f"HTTPRoute {self.route.name} {fault}"
        if roles.upgrading and self._weights().get(serve_service_name(roles.pending)) != roles.split.traffic:
            return f"HTTPRoute {self.route.name} does not have the latest weights"
        return None

    def _weights(self) -> dict[str, int]:
        rules = self.route.manifest["spec"].get("rules", ()) if self.route else ()
        return {each["name"]: each.get("weight", 1) for rule in rules for each in rule.get("backendRefs", ())}


def selected_cluster(service: Child) -> str | None:
    selector: dict[str, str] = service.manifest["spec"].get("selector", {})
    return selector.get(labels.CLUSTER)


def takes_requests(service: Child) -> bool:
    """As opposed to the head Service and the preview Service."""
    return labels.SERVE in service.meta.labels


def _fault(subject: Child, status: Manifest, *types: str) -> str | None:
    conditions = {each["type"]: each for each in status.get("conditions", ())}
    for type_ in types:
        condition = conditions.get(type_, {})
        if condition.get("status") != "True":
            return f"is not {type_}: {condition.get('message', '')}".removesuffix(": ")
        if condition.get("observedGeneration", subject.meta.generation) < subject.meta.generation:
            return "has changes that its controller has not seen yet"
    return None
