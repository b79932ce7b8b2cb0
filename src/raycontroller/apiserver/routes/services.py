"""Services: what they add to the routes that all kinds have."""

import asyncio
import random
from collections.abc import Callable, Mapping, Sequence

from raycontroller.api.resources import RAY_CLUSTERS, RAY_SERVICES
from raycontroller.api.service_names import head_service_name, serve_service_name
from raycontroller.apiserver.call import Call, Operation
from raycontroller.apiserver.routes.resources import ALL_GATES, Kind, View
from raycontroller.apiserver.routes.surroundings import Events, find_addresses, in_order
from raycontroller.apiserver.translate.fields import sparse
from raycontroller.apiserver.translate.services import (
    patched,
    ray_service,
    replaced,
    service_reply,
    validate_service,
)
from raycontroller.apiserver.wire.services import Service, ServicePaging, ServicePatch, Services
from raycontroller.kube.errors import Conflict
from raycontroller.kube.objects import Key, Manifest

_MAX_CONFLICTS = 20


class _Services(Kind):
    async def events(self, call: Call) -> Events:
        name = call.path.get("name")
        # A list takes those of the services' clusters in the same request.
        return await Events().load(call, self.resource.kind if name else None, name)

    async def replies(self, call: Call, views: Sequence[View], events: Events) -> list[Manifest]:
        clusters = [name for view in views if (name := view.reply["rayServiceStatus"].get("rayClusterName"))]
        addresses: dict[Key, str] = {}
        if clusters:
            finding = find_addresses(call, load_balancers=any(map(_has_load_balancer, views)))
            if "name" in call.path:
                addresses, _ = await asyncio.gather(
                    finding, events.load(call, RAY_CLUSTERS.kind, clusters[0])
                )
            else:
                addresses = await finding
        return [_reply(view, events, addresses) for view in views]


SERVICES = _Services(
    "service",
    RAY_SERVICES,
    Service,
    Services,
    ray_service,
    validate_service,
    service_reply,
    paging=ServicePaging,
    next_page="nextPageToken",
)


def _reply(view: View, events: Events, addresses: Mapping[Key, str]) -> Manifest:
    reply, key = view.reply, view.key
    status = reply["rayServiceStatus"]
    cluster = status.get("rayClusterName", "")
    own = events.about(RAY_SERVICES.kind, key, view.uid)
    serve = view.serve_service.get("metadata", {}).get("name") or serve_service_name(key.name)
    ways_in = (
        addresses.get(Key(key.namespace, name))
        for name in (serve, head_service_name(key.name), head_service_name(cluster))
    )
    status |= sparse(
        {
            "rayServiceEvents": in_order(own + events.about(RAY_CLUSTERS.kind, Key(key.namespace, cluster))),
            "ingressAddress": next(filter(None, ways_in), None),
        }
    )
    return reply


def _has_load_balancer(view: View) -> bool:
    head = view.reply.get("clusterSpec", {}).get("headGroupSpec", {})
    return "LoadBalancer" in (head.get("serviceType"), view.serve_service.get("spec", {}).get("type"))


async def _change(call: Call, change: Callable[[Manifest], Manifest]) -> Manifest:
    """Writes only over the very version that it read, and starts again if someone else was quicker."""
    conflicts = 0
    while True:
        wanted = change(await SERVICES.stored(call))
        validate_service(wanted, ALL_GATES)
        try:
            stored = await call.client.replace(RAY_SERVICES, wanted)
            break
        except Conflict:
            conflicts += 1
            if conflicts == _MAX_CONFLICTS:
                raise
            await asyncio.sleep(random.uniform(0, 0.01 * conflicts))
    return (await SERVICES.replies(call, [SERVICES.view(stored)], await SERVICES.events(call)))[0]


async def _put(call: Call, given: Service) -> Manifest:
    call.agree(name=given.name)
    templates = await SERVICES.templates(call, given)
    return await _change(call, lambda stored: replaced(stored, given, templates))


async def _patch(call: Call, given: ServicePatch) -> Manifest:
    return await _change(call, lambda stored: patched(stored, given, call.warnings.append))


_ONE = SERVICES.path + "/{name}"

OPERATIONS = (
    *SERVICES.operations(),
    Operation(
        "PUT", _ONE, "updateService", "Replace what a body can say of a service", _put, Service, body=Service
    ),
    Operation(
        "PATCH",
        _ONE + "/configs",
        "patchService",
        "Resize a service's groups and deployments",
        _patch,
        Service,
        body=ServicePatch,
    ),
)
