"""The API server as one operator process sees it: plain HTTP on a port of its own."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple

import aiohttp
import orjson
from aiohttp import web

from e2e.faults.wire import Reply, Wire, delivered
from raycontroller.api.resources import RAY_CRON_JOBS
from raycontroller.kube.client import Client
from raycontroller.kube.connection import JSON, Request
from raycontroller.kube.resources import EVENTS, LEASES

_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
# Nothing depends on these, and they would be half of the server's work. It still enforces the roles.
_ANSWERED_HERE = {EVENTS.plural: {}, "selfsubjectaccessreviews": {"status": {"allowed": True}}}
_BROKEN = (aiohttp.ClientError, ConnectionError, TimeoutError)
_NEWS = re.compile(rb'^{"type":"(ADDED|MODIFIED|DELETED)"', re.MULTILINE)


class Stream(NamedTuple):
    request: web.Request
    response: web.StreamResponse


class Proxy:
    def __init__(self, upstream: Client, wire: Wire) -> None:
        self.writes = 0
        self._upstream, self._wire = upstream, wire
        self._watches: dict[tuple[str, str], Stream | None] = {}
        """By kind and selector. None for one that has ended."""

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        """Gives its URL."""
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        finally:
            await runner.cleanup()

    @property
    def watched(self) -> set[str]:
        return {plural for plural, _ in self._watches}

    @property
    def is_at_work(self) -> bool:
        """Whether the operator leads, which is when it asks for RayCronJobs, and has all its watches."""
        return RAY_CRON_JOBS.plural in self.watched and all(self._watches.values())

    def take_streams(self, plural: str) -> list[Stream]:
        """A kind's open watches, for the caller to end."""
        taken = {key: stream for key, stream in self._watches.items() if stream and key[0] == plural}
        self._watches |= dict.fromkeys(taken)
        return list(taken.values())

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        plural, name, subresource = _target(request.path)
        body = await request.read()
        if plural in _ANSWERED_HERE:
            return web.json_response(_ANSWERED_HERE[plural])
        exchange = partial(self._exchange, request, body)
        if plural == LEASES.plural:
            return delivered(request, await exchange())
        self._wire.history.stir()
        if request.method == "GET":
            return delivered(
                request, await (self._watch(request, plural) if "watch" in request.query else exchange())
            )
        self.writes += 1
        what = "-".join(filter(None, (_VERBS[request.method], plural, subresource)))
        return await self._wire.relay(request, what, name or orjson.loads(body)["metadata"]["name"], exchange)

    async def _exchange(self, request: web.Request, body: bytes) -> Reply:
        with suppress(*_BROKEN):
            async with await self._open(request, body) as answer:
                return await _copy(answer)
        return None

    async def _watch(self, request: web.Request, plural: str) -> Reply:
        key = plural, request.query.get("labelSelector", "")
        stream = Stream(request, web.StreamResponse(headers={"Content-Type": JSON}))
        try:
            async with await self._open(request, b"") as answer:
                if answer.status != 200:
                    return await _copy(answer)
                await stream.response.prepare(request)
                self._watches[key] = stream
                await self._pump(plural, answer, stream.response)
                return stream.response
        except _BROKEN:
            return None
        finally:
            if self._watches.get(key) is stream:
                self._watches[key] = None

    async def _pump(self, plural: str, answer: aiohttp.ClientResponse, response: web.StreamResponse) -> None:
        """In whole lines, so that a fault can put one of its own between them."""
        rest = b""
        async for chunk in answer.content.iter_any():
            lines, end, rest = (rest + chunk).rpartition(b"\n")
            if _NEWS.search(lines):
                self._wire.changed.add(plural)
            if end:
                await self._wire.passage(plural)
                await response.write(lines + end)

    async def _open(self, request: web.Request, body: bytes) -> aiohttp.ClientResponse:
        passed_on = Request(
            request.method,
            request.raw_path,
            content_type=request.headers["Content-Type"],
            accept=request.headers["Accept"],
            timeout=3600,
        )
        return await self._upstream.forward(passed_on, body or None, {})


def _target(path: str) -> list[str]:
    """The plural, the name and the subresource, each of which may be empty."""
    inside = path.partition("/namespaces/")[2].split("/")[1:] or [path.rpartition("/")[2]]
    return [*inside, "", ""][:3]


async def _copy(answer: aiohttp.ClientResponse) -> web.Response:
    headers = {key: answer.headers[key] for key in ("Content-Type", "Retry-After") if key in answer.headers}
    return web.Response(status=answer.status, body=await answer.read(), headers=headers)
