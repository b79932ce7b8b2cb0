"""Reads and writes a service's Services, Gateway and HTTPRoute."""

from collections.abc import Iterable
from typing import Any

from raycontroller.api import labels
from raycontroller.api.rayservice import INCREMENTAL
from raycontroller.api.resources import RAY_CLUSTERS, RAY_SERVICES
from raycontroller.api.service_names import serve_service_name
from raycontroller.api.validation.salvage import salvage_field
from raycontroller.informers.informer import Informer
from raycontroller.kube.objects import Key, Manifest, Object
from raycontroller.kube.resources import ENDPOINT_SLICES, GATEWAYS, HTTP_ROUTES, SERVICES
from raycontroller.kube.selectors import Selector
from raycontroller.manifests.rayservice.gateway import gateway_name, route_name
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.reconcilers.rayservice.roles import Roles
from raycontroller.reconcilers.rayservice.routing import EndpointSlice, Routing, takes_requests
from raycontroller.reconcilers.rayservice.traffic_plan import TrafficPlan
from raycontroller.runtime.children import Child, Children, needs_new_service, owner_in_namespace
from raycontroller.runtime.events import Recorder
from raycontroller.runtime.failures import Failure, noting
from raycontroller.runtime.manager import Manager

_OF_A_SERVICE = Selector(labels.ORIGINATED_FROM_CRD, (RAY_SERVICES.kind,))


class Traffic:
    def __init__(self, manager: Manager, recorder: Recorder) -> None:
        services = manager.collection(
            SERVICES, Child, _OF_A_SERVICE, needs=["get", "create", "update", "delete"]
        )
        # Kubernetes gives a slice the labels of its Service.
        slices = manager.collection(ENDPOINT_SLICES, EndpointSlice, Selector(labels.SERVE))
        gateways, routes = (
            manager.collection(kind, Child, _OF_A_SERVICE, needs=None) for kind in (GATEWAYS, HTTP_ROUTES)
        )
        self.informers: list[Informer[Any]] = [services, slices, gateways, routes]
        self._services = Children(services, recorder, must_recreate=needs_new_service, inherited=_always)
        self._backends = Children(
            services, manager.recorder(RAY_CLUSTERS), must_recreate=needs_new_service, inherited=_always
        )
        self._gateways, self._routes = Children(gateways, recorder), Children(routes, recorder)
        self._services_of = services.store.index(owner_in_namespace)
        self._slices_of = slices.store.index(
            lambda each: Key(each.meta.namespace, each.meta.labels.get(labels.SERVICE_NAME, ""))
        )

    def observe(self, service: RayObject, members: Iterable[Member]) -> Routing:
        roles, own = Roles.of(service.status), self._services_of[service.meta.namespace, service.meta.uid]
        backends = {
            member.name: backend
            for member in members
            if (backend := _child(self._backends, member.resource, serve_service_name(member.name)))
        }
        routed = backends.keys() & {roles.active, roles.pending} if roles.active else ()
        serving = [*filter(takes_requests, own), *(backends[name] for name in routed)]
        return Routing(
            services=own,
            backends=list(backends.values()),
            endpoints=len(
                {pod for each in serving for part in self._slices_of[each.key] for pod in part.ready}
            ),
            gateway=_child(self._gateways, service, gateway_name(service.name)),
            route=_child(self._routes, service, route_name(service.name)),
        )

    async def sync(self, observed: Observed, plan: TrafficPlan, failures: list[Failure]) -> None:
        """A kind that fails holds up no other."""
        service = observed.resource

        async def sync_kind(kind: Children, wanted: Iterable[Manifest | None]) -> bool:
            step = kind.sync(service, list(filter(None, wanted)), keep=lambda child: child.name in plan.kept)
            return await noting(step, failures)

        await sync_kind(self._services, plan.services)
        if plan.gateway or _may_have_gateway(observed):
            if plan.gateway:
                await self._sync_backends(observed, plan, failures)
            done = [
                await sync_kind(self._gateways, [plan.gateway]),
                await sync_kind(self._routes, [plan.route]),
            ]
            if all(done) and not plan.gateway:
                await self._sync_backends(observed, plan, failures)

    async def _sync_backends(self, observed: Observed, plan: TrafficPlan, failures: list[Failure]) -> None:
        for member in observed.members.values():
            wanted = list(filter(None, [plan.backends.get(member.name)]))
            if not member.resource.deleting and (wanted or not plan.gateway):
                step = self._backends.sync(
                    member.resource, wanted, keep=lambda child: not takes_requests(child)
                )
                await noting(step, failures)


def _may_have_gateway(observed: Observed) -> bool:
    """Few clusters serve these kinds, so they are not watched until there is a reason to.

    Backends come first and go last, but there is none without a RayCluster.
    """
    routing = observed.routing
    strategy = salvage_field(observed.resource.spec, "upgradeStrategy", "type", default="")
    return bool(routing.backends or routing.gateway or routing.route) or strategy == INCREMENTAL


def _child(kind: Children, owner: Object, name: str) -> Child | None:
    found = kind.collection.get(Key(owner.meta.namespace, name))
    return found if found and owner.controls(found) else None


def _always(child: Child) -> bool:
    """KubeRay's Services lack our annotation, and are removed like ours."""
    return True
