"""What the caches show of the way to a service's Pods: Services, their endpoints and the Gateway."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from raycontroller.api import labels
from raycontroller.api.service_names import serve_service_name
from raycontroller.kube.objects import Manifest, Meta, Object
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
    def refusal(self) -> str | None:
        """What the gateway's controller has not accepted. A route that is yet to be looked at is no fault."""
        for subject, condition in self._conditions():
            if condition.get("status") == "False" or (subject is self.gateway and not _holds(condition)):
                return _describe(subject, condition)
        return None

    def why_not_following(self, roles: Roles) -> str | None:
        """What keeps the Gateway from dividing traffic as `roles` say."""
        if self.gateway is None or self.route is None:
            return "the Gateway or its HTTPRoute does not exist"
        for subject, condition in self._conditions():
            if not _holds(condition):
                return _describe(subject, condition)
            if condition.get("observedGeneration", subject.meta.generation) < subject.meta.generation:
                return f"{subject.name} has changes that its controller has not seen yet"
        if roles.upgrading and self._weights().get(serve_service_name(roles.pending)) != roles.split.traffic:
            return f"{self.route.name} does not have the latest weights"
        return None

    def _conditions(self) -> Iterator[tuple[Child, Manifest]]:
        """Those that must be true."""
        gateway, route = self.gateway, self.route
        if gateway:
            yield from _named(gateway, gateway.manifest.get("status", {}), "Accepted", "Programmed")
        if gateway and route:
            parents = route.manifest.get("status", {}).get("parents") or ()
            ours: Manifest = next((each for each in parents if each["parentRef"]["name"] == gateway.name), {})
            yield from _named(route, ours, "Accepted", "ResolvedRefs")

    def _weights(self) -> dict[str, int]:
        rules = self.route.manifest["spec"].get("rules", ()) if self.route else ()
        return {each["name"]: each.get("weight", 1) for rule in rules for each in rule.get("backendRefs", ())}


def selected_cluster(service: Child) -> str | None:
    selector: dict[str, str] = service.manifest["spec"].get("selector", {})
    return selector.get(labels.CLUSTER)


def takes_requests(service: Child) -> bool:
    """As opposed to the head Service and the preview Service."""
    return labels.SERVE in service.meta.labels


def _named(subject: Child, status: Manifest, *types: str) -> list[tuple[Child, Manifest]]:
    stated = {each["type"]: each for each in status.get("conditions", ())}
    return [(subject, stated.get(type_, {"type": type_})) for type_ in types]


def _holds(condition: Manifest) -> bool:
    return condition.get("status") == "True"


def _describe(subject: Child, condition: Manifest) -> str:
    return f"{subject.name} is not {condition['type']}: {condition.get('message', '')}".removesuffix(": ")
