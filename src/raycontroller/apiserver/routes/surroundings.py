"""What a reply tells beyond the object itself: its Events, and the address that leads to it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_SERVICES
from raycontroller.api.validation.names import is_subdomain
from raycontroller.apiserver.call import Call
from raycontroller.apiserver.translate.fields import sparse
from raycontroller.kube.client import Scope
from raycontroller.kube.errors import KubeError, Unauthorized
from raycontroller.kube.objects import Key, Manifest
from raycontroller.kube.resources import EVENTS, INGRESSES, SERVICES
from raycontroller.kube.selectors import Selector

_OF_SERVICES = Selector(labels.ORIGINATED_FROM_CRD, (RAY_SERVICES.kind,))


@dataclass
class Events:
    _by_subject: defaultdict[tuple[str, Key], list[tuple[str | None, Manifest]]] = field(
        default_factory=lambda: defaultdict(list)
    )

    async def load(self, call: Call, kind: str | None = None, name: str | None = None) -> Self:
        """Adds those about one object, one kind, or all of Ray's kinds, in one request."""
        if name is not None and not is_subdomain(name):
            return self
        terms = sparse({"apiVersion": RAY_CLUSTERS.api_version, "kind": kind, "name": name})
        selector = ",".join(f"regarding.{key}={value}" for key, value in terms.items())
        for event in await _if_allowed(call, Scope(EVENTS, call.namespace), {"fieldSelector": selector}):
            about = event["regarding"]
            key = Key(event["metadata"]["namespace"], about.get("name", ""))
            self._by_subject[about.get("kind", ""), key].append((about.get("uid"), _event_reply(event, key)))
        return self

    def about(self, kind: str, key: Key, uid: str | None = None) -> list[Manifest]:
        """With `uid`, not those of a deleted namesake."""
        found = self._by_subject.get((kind, key), ())
        return [event for subject, event in found if not (uid and subject and subject != uid)]


def in_order(events: Iterable[Manifest]) -> list[Manifest]:
    return sorted(events, key=lambda event: event["firstTimestamp"])


async def find_addresses(call: Call, *, load_balancers: bool) -> dict[Key, str]:
    """The outside address of each Service that has one. An Ingress wins over the Service's own."""
    addresses = {}
    if load_balancers:
        for service in await _if_allowed(call, Scope(SERVICES, call.namespace, _OF_SERVICES), {}):
            addresses[Key(service["metadata"]["namespace"], service["metadata"]["name"])] = _assigned(service)
    for ingress in await _if_allowed(call, Scope(INGRESSES, call.namespace), {}):
        addresses |= {
            Key(ingress["metadata"]["namespace"], name): host for name, host in _leads(ingress) if host
        }
    return addresses


def _leads(ingress: Manifest) -> Iterator[tuple[str, str]]:
    """Each Service that the Ingress leads to, with the host that reaches it."""
    spec = ingress.get("spec", {})
    yield spec.get("defaultBackend", {}).get("service", {}).get("name", ""), _assigned(ingress)
    for rule in spec.get("rules", ()):
        for path in rule.get("http", {}).get("paths", ()):
            yield path["backend"].get("service", {}).get("name", ""), rule.get("host") or _assigned(ingress)


def _assigned(stored: Manifest) -> str:
    first = (stored.get("status", {}).get("loadBalancer", {}).get("ingress") or [{}])[0]
    return str(first.get("hostname") or first.get("ip") or "")


async def _if_allowed(call: Call, scope: Scope, query: Mapping[str, str]) -> list[Manifest]:
    """The object is worth returning even to a caller who may not see what surrounds it."""
    try:
        return (await call.client.send(scope.request(dict(query), timeout=10)))["items"] or []
    except Unauthorized:
        # The request for the object itself reports this.
        return []
    except KubeError as error:
        call.warnings.append(f"the reply lacks what {scope.resource.plural} would add: {error}")
        return []


def _event_reply(event: Manifest, subject: Key) -> Manifest:
    metadata, series = event["metadata"], event.get("series") or {}
    first = event.get("eventTime") or event.get("deprecatedFirstTimestamp") or metadata["creationTimestamp"]
    return sparse(
        {
            "id": metadata["name"],
            "name": f"{subject.name}-{metadata['name']}",
            "createdAt": metadata["creationTimestamp"],
            "firstTimestamp": first,
            "lastTimestamp": series.get("lastObservedTime") or event.get("deprecatedLastTimestamp") or first,
            "reason": event.get("reason"),
            "message": event.get("note"),
            "type": event.get("type"),
            "count": series.get("count") or event.get("deprecatedCount") or 1,
        }
    )
