"""Create, get, list and delete, which work alike for clusters, jobs and services."""

import asyncio
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

from raycontroller.api.gates import Gate
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS
from raycontroller.api.validation import parse_cluster, parse_job
from raycontroller.apiserver.call import Call, Operation
from raycontroller.apiserver.routes.surroundings import Events, in_order
from raycontroller.apiserver.routes.templates import find_templates
from raycontroller.apiserver.translate.cluster_spec import template_names
from raycontroller.apiserver.translate.fields import sparse
from raycontroller.apiserver.translate.resources import (
    MANAGED,
    cluster_reply,
    job_reply,
    ray_cluster,
    ray_job,
)
from raycontroller.apiserver.wire.message import Empty, Message
from raycontroller.apiserver.wire.resources import Cluster, Clusters, Job, Jobs, Paging, RayResource
from raycontroller.apiserver.wire.templates import ComputeTemplate
from raycontroller.kube.client import Scope
from raycontroller.kube.objects import Key, Manifest, key_of
from raycontroller.kube.resources import Resource

# Which gates are on is the operator's business, and it says so in the status.
ALL_GATES = frozenset(Gate)


class View(NamedTuple):
    """What is kept of an object while its Events are fetched. Whole objects would take too much memory."""

    key: Key
    uid: str
    reply: Manifest
    serve_service: Manifest


@dataclass(frozen=True)
class Kind:
    """The routes of one kind. A subclass adds Events or addresses to replies, in `events` and `replies`."""

    noun: str
    resource: Resource
    model: type[RayResource]
    page: type[Message]
    build: Callable[[Any, Mapping[str, ComputeTemplate]], Manifest]
    """From a body to a manifest."""
    validate: Callable[[Manifest, Set[Gate]], object]
    """The operator's own check, so that what it would refuse is never stored."""
    reply: Callable[[Manifest], Manifest]
    """From a stored object to a reply."""
    paging: type[Message] = Paging
    next_page: str = "continue"
    """The key under which a list has the token for the next page."""

    @property
    def path(self) -> str:
        return f"/namespaces/{{namespace}}/{self.noun}s"

    def operations(self) -> tuple[Operation, ...]:
        noun, title, one = self.noun, self.noun.title(), self.path + "/{name}"
        return (
            Operation(
                "POST",
                self.path,
                f"create{title}",
                f"Create a {noun}",
                self._create,
                self.model,
                body=self.model,
            ),
            Operation("GET", one, f"get{title}", f"Get a {noun}", self._get, self.model),
            Operation(
                "GET",
                self.path,
                f"list{title}s",
                f"List a namespace's {noun}s",
                self._list,
                self.page,
                query=self.paging,
            ),
            Operation(
                "GET",
                f"/{noun}s",
                f"listAll{title}s",
                f"List all {noun}s",
                self._list,
                self.page,
                query=self.paging,
            ),
            Operation("DELETE", one, f"delete{title}", f"Delete a {noun}", self._delete, Empty),
        )

    async def stored(self, call: Call) -> Manifest:
        return await call.get(self.resource, MANAGED, self.noun)

    async def templates(self, call: Call, given: RayResource) -> dict[str, ComputeTemplate]:
        call.agree(namespace=given.namespace)
        return await find_templates(call.client, call.path["namespace"], template_names(given.cluster_spec))

    async def events(self, call: Call) -> Events:
        """The Events that the path alone selects, which are fetched at the same time as the objects."""
        return Events()

    def view(self, stored: Manifest) -> View:
        serve_service = stored.get("spec", {}).get("serveService", {})
        return View(key_of(stored), stored["metadata"]["uid"], self.reply(stored), serve_service)

    async def replies(self, call: Call, views: Sequence[View], events: Events) -> list[Manifest]:
        return [view.reply for view in views]

    async def _create(self, call: Call, given: RayResource) -> Manifest:
        templates = await self.templates(call, given)
        manifest = self.build(given.model_copy(update={"namespace": call.namespace}), templates)
        self.validate(manifest, ALL_GATES)
        return self.reply(await call.client.create(self.resource, manifest))

    async def _get(self, call: Call, _: Empty) -> Manifest:
        stored, events = await asyncio.gather(self.stored(call), self.events(call))
        return (await self.replies(call, [self.view(stored)], events))[0]

    async def _list(self, call: Call, paging: Paging) -> Manifest:
        (views, token), events = await asyncio.gather(self._page(call, paging), self.events(call))
        # KubeRay's Python client needs the list even when it is empty.
        return {f"{self.noun}s": await self.replies(call, views, events)} | sparse({self.next_page: token})

    async def _page(self, call: Call, paging: Paging) -> tuple[list[View], str | None]:
        query = sparse({"limit": paging.limit and str(paging.limit), "continue": paging.token})
        page = await call.client.send(Scope(self.resource, call.namespace, MANAGED).request(query))
        return list(map(self.view, page["items"])), page["metadata"].get("continue")

    async def _delete(self, call: Call, _: Empty) -> Manifest:
        await call.client.delete(self.resource, call.key, (await self.stored(call))["metadata"]["uid"])
        return {}


class _Clusters(Kind):
    async def events(self, call: Call) -> Events:
        return await Events().load(call, self.resource.kind, call.path.get("name"))

    async def replies(self, call: Call, views: Sequence[View], events: Events) -> list[Manifest]:
        return [
            view.reply | sparse({"events": in_order(events.about(self.resource.kind, view.key, view.uid))})
            for view in views
        ]


CLUSTERS = _Clusters("cluster", RAY_CLUSTERS, Cluster, Clusters, ray_cluster, parse_cluster, cluster_reply)
JOBS = Kind("job", RAY_JOBS, Job, Jobs, ray_job, parse_job, job_reply)
