"""Hands a request to Kubernetes, and streams the answer back as it comes."""

import asyncio
from collections.abc import AsyncIterable

import aiohttp
from aiohttp import web

from raycontroller.apiserver.errors import Code, Failure, invalid
from raycontroller.apiserver.options import Options
from raycontroller.apiserver.replies import deliver, hang_up
from raycontroller.kube.client import Client
from raycontroller.kube.connection import Request

RETRY_PAUSES = (0.5, 1.0, 2.0)

# Nothing else goes up: a header that says who calls could act on the server's own account.
_UP = ("Accept", "X-Ray-Authorization")
_DOWN = ("Audit-Id", "Cache-Control", "Content-Encoding", "Content-Type", "Retry-After", "Warning")
_TRANSIENT = (408, 500, 502, 503, 504)
_MAX_STREAM_SECONDS = 24 * 3600


class Relay:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._watches: set[aiohttp.ClientResponse] = set()

    async def run(
        self,
        request: web.Request,
        client: Client,
        path: str,
        query: str,
        body: bytes | AsyncIterable[bytes] = b"",
        content_type: str | None = None,
    ) -> web.StreamResponse:
        """`path` and `query` are already quoted."""
        headers = {name: request.headers[name] for name in _UP if name in request.headers}
        headers = {"Accept": "*/*", "Content-Type": content_type or "application/json", **headers}
        for name, value in {"query": query, **headers}.items():
            if not (value.isascii() and value.isprintable()):
                raise invalid(name, "must be printable ASCII")
        target = Request(request.method, f"{path}?{query}" if query else path, timeout=_MAX_STREAM_SECONDS)
        try:
            async with asyncio.timeout(self._options.call_timeout):
                answer = await _ask(client, target, body, headers)
        except aiohttp.ClientError:
            # Not the error's own text, which may quote the request's headers.
            raise Failure(Code.UNAVAILABLE, "no answer from Kubernetes") from None
        async with answer:
            if is_watch(request):
                self._watches.add(answer)
            try:
                return await self._stream(request, answer)
            finally:
                self._watches.discard(answer)

    async def end_watches(self, _app: web.Application) -> None:
        """They would hold up a shutdown, and their clients know how to resume."""
        for answer in self._watches:
            answer.close()

    async def _stream(self, request: web.Request, answer: aiohttp.ClientResponse) -> web.StreamResponse:
        headers = [(name, value) for name in _DOWN for value in answer.headers.getall(name, ())]
        reply = web.StreamResponse(status=answer.status, headers=headers)
        # aiohttp has undone any compression, and the length with it.
        if reply.headers.pop("Content-Encoding", None) is None:
            reply.content_length = answer.content_length
        if location := answer.headers.get("Location"):
            reply.headers["Location"] = location.removeprefix(str(answer.url.origin()))
        await reply.prepare(request)
        try:
            async for chunk in answer.content.iter_any():
                await deliver(request, reply.write(chunk), self._options.client_timeout)
        except aiohttp.ClientError, ConnectionError, TimeoutError:
            hang_up(request)
        return reply


def is_watch(request: web.Request) -> bool:
    """Kubernetes takes any value for true but these two, and its Python client writes `True`."""
    asked = request.query.get("watch", "false").lower() not in ("false", "0")
    return asked or request.path.startswith("/apis/ray.io/v1/watch/")


async def _ask(
    client: Client, target: Request, body: bytes | AsyncIterable[bytes], headers: dict[str, str]
) -> aiohttp.ClientResponse:
    for pause in RETRY_PAUSES if isinstance(body, bytes) else ():
        answer = await client.forward(target, body or None, headers)
        # A write that failed in any other way may have happened all the same.
        if not (answer.status == 429 or (answer.status in _TRANSIENT and target.method == "GET")):
            return answer
        answer.close()
        await asyncio.sleep(pause)
    return await client.forward(target, body or None, headers)
