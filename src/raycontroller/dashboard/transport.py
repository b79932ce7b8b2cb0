"""The two ways to reach a head Pod: by its address, or through the API server's proxy."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Protocol

import aiohttp
from yarl import URL

from raycontroller import __version__
from raycontroller.kube.connection import JSON, Connection, Request
from raycontroller.kube.errors import ApiError, KubeError
from raycontroller.kube.guard import guarded_requests
from raycontroller.kube.objects import Key
from raycontroller.kube.resources import PODS, SERVICES

MAX_HELD_BYTES = 128 * 2**20
"""Of all answers that are being read at one time."""
SMALL_BYTES = 2**18
"""An answer of this size is read however many large ones are under way."""

_HARMLESS = re.compile(
    r"/api/(authentication_mode|version|jobs/[^/]+|serve/applications/(\?.*)?)|/-/healthz|/metrics"
)


@dataclass(frozen=True, slots=True)
class Head:
    """One head Pod's dashboard."""

    pod: Key
    uid: str
    ip: str
    port: int
    service: str = ""
    """The head Service as `name:port`, for a role that may not write through a Pod's proxy."""


@dataclass(frozen=True, slots=True)
class Call:
    method: str
    path: str
    """Already quoted."""
    timeout: float
    max_bytes: int
    body: bytes | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


class Reply(NamedTuple):
    code: int
    body: bytes


class DashboardError(Exception):
    """`str()` of it is fit for a status. Unless it is a Refusal, a write may have happened all the same."""


class Transport(Protocol):
    async def exchange(self, head: Head, call: Call) -> Reply:
        """Follows no redirect, and never repeats a write. Raises DashboardError."""


class Direct:
    def __init__(self, before_write: Callable[[], None] = lambda: None) -> None:
        self._before_write = before_write
        self._session: aiohttp.ClientSession | None = None

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    async def exchange(self, head: Head, call: Call) -> Reply:
        self._session = self._session or aiohttp.ClientSession(
            # With a limit, the dashboards that hang would use it up.
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            request_class=guarded_requests(self._before_write),
            headers={"User-Agent": f"raycontroller/{__version__}", "Accept-Encoding": "identity"},
            auto_decompress=False,
        )
        host = f"[{head.ip}]" if ":" in head.ip else head.ip
        request = self._session.request(
            call.method,
            URL(f"http://{host}:{head.port}{call.path}", encoded=True),
            data=call.body,
            headers={"Content-Type": JSON, **call.headers},
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=call.timeout),
            middlewares=() if call.method == "GET" else (_only_once,),
        )
        return await _reply(request, call)


@dataclass(frozen=True, slots=True)
class ThroughApiServer:
    connection: Connection

    async def exchange(self, head: Head, call: Call) -> Reply:
        namespace, pod = head.pod
        reply = await self._forward(PODS.path(namespace, f"{pod}:{head.port}", "proxy"), call)
        # KubeRay's role may POST to a Service's proxy, but not to a Pod's.
        if reply.code == 403 and b"pods/proxy" in reply.body and head.service:
            reply = await self._forward(SERVICES.path(namespace, head.service, "proxy"), call)
        if reply.code >= 400 and reply.body.startswith(b'{"kind":"Status"'):
            # Not Ray's word. Its 404, above all, does not mean that Ray lacks what was asked for.
            failure = f"the API server's proxy did not reach the dashboard (HTTP {reply.code})"
            raise DashboardError(failure) from ApiError(reply.code, failure)
        return reply

    async def _forward(self, prefix: str, call: Call) -> Reply:
        request = Request(call.method, prefix + call.path, timeout=call.timeout)
        once = () if call.method == "GET" else (_only_once,)
        try:
            return await _reply(self.connection.forward(request, call.body, call.headers, once), call)
        except KubeError as error:
            raise DashboardError(str(error)) from error


@dataclass(frozen=True, slots=True)
class OnlyLooking:
    """For a dry run. Not every GET leaves Ray as it was, so it sends only those known to be harmless."""

    transport: Transport

    async def exchange(self, head: Head, call: Call) -> Reply:
        if call.method == "GET" and _HARMLESS.fullmatch(call.path):
            return await self.transport.exchange(head, call)
        # Asking for a package makes Ray keep it longer. An error here would pass for a silent dashboard.
        if call.method == "GET" and call.path.startswith("/api/packages/"):
            return Reply(404, b"")
        raise DashboardError(f"a dry run does not send {call.method} {call.path}")


class _Body:
    """One answer, while it is read."""

    _held: ClassVar[int] = 0
    """The bytes of all of them. Many that stall just short of their own limit would add up."""

    def __init__(self, max_bytes: int) -> None:
        self.data, self._max_bytes = bytearray(), max_bytes

    def add(self, chunk: bytes) -> None:
        self.data += chunk
        _Body._held += len(chunk)
        if len(self.data) > self._max_bytes:
            raise DashboardError(f"the dashboard's answer is larger than {self._max_bytes:,} bytes")
        if len(self.data) > SMALL_BYTES and _Body._held > MAX_HELD_BYTES:
            raise DashboardError("the dashboard's answer is large, and too many others are too")

    def release(self) -> None:
        _Body._held -= len(self.data)
        self.data.clear()


async def _reply(request: Awaitable[aiohttp.ClientResponse], call: Call) -> Reply:
    body = _Body(call.max_bytes)
    try:
        async with await request as response:
            async for chunk in response.content.iter_any():
                body.add(chunk)
            return Reply(response.status, bytes(body.data))
    except TimeoutError:
        raise DashboardError(f"the dashboard did not answer within {call.timeout:g} s") from None
    except aiohttp.ClientError as error:
        raise _broken(error) from None
    finally:
        body.release()


async def _only_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp resends a PUT whose connection dropped, unless the error is one that it does not know."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise _broken(error) from None


def _broken(error: aiohttp.ClientError) -> DashboardError:
    # Not the error's own text, which may quote the request's headers.
    if isinstance(error, aiohttp.ClientConnectorError):
        return DashboardError("the dashboard accepts no connection")
    return DashboardError("the dashboard broke off its answer")
