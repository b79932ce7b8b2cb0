"""A pool of HTTP connections to the API server: authentication, limits, retries and metrics."""

import asyncio
import copy
import socket
import time
from collections import defaultdict
from collections.abc import AsyncIterable, AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

import aiohttp
import orjson
from aiohttp.abc import ResolveResult
from aiolimiter import AsyncLimiter
from yarl import URL

from raycontroller import __version__
from raycontroller.kube import metrics
from raycontroller.kube.credentials import Access, Borrowed, Credentials
from raycontroller.kube.errors import ApiError, KubeError, Unreachable, api_error
from raycontroller.kube.guard import guarded_requests
from raycontroller.kube.objects import Manifest

JSON = "application/json"
MAX_RETRIES = 10
_NO_ANSWER = (aiohttp.ClientError, TimeoutError, orjson.JSONDecodeError)
_NO_CODE = "<error>"


@dataclass(frozen=True, slots=True)
class Limits:
    in_flight: int = 64
    """Bounded so that Priority and Fairness never queues our Lease behind our own traffic."""
    qps: float | None = None
    """Applies to each kind separately. There is no throttle unless this or `burst` is set."""
    burst: int | None = None


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    kind: str = ""
    """Names the throttle that applies."""
    query: Mapping[str, str] | None = None
    body: Any = None
    content_type: str = JSON
    accept: str = JSON
    timeout: float = 65.0
    """The default outlasts the server's own 60 s, whose answer says more."""


class Connection:
    def __init__(self, credentials: Credentials, limits: Limits | None = None) -> None:
        limits = limits or Limits()
        self.before_write: Callable[[], None] = lambda: None
        """Runs before a write connects and again before it is sent, and stops it by raising."""
        self._credentials: Credentials | Borrowed = credentials
        self._slots = asyncio.Semaphore(limits.in_flight)
        self._throttles = _throttles(limits)
        self._session = aiohttp.ClientSession(
            # `_slots` is the limit, so that watches count against none.
            connector=aiohttp.TCPConnector(limit=0, socket_factory=_keepalive_socket, resolver=_Resolver()),
            cookie_jar=aiohttp.DummyCookieJar(),
            request_class=guarded_requests(lambda: self.before_write()),
            headers={"User-Agent": f"raycontroller/{__version__}", "Accept-Encoding": "identity"},
        )

    async def aclose(self) -> None:
        await self._session.close()

    def acting_as(self, token: str) -> Self:
        """Shares this pool and its limits, and presents `token` and nothing of our own identity."""
        other = copy.copy(self)
        other._credentials = Borrowed(self._credentials, token)
        return other

    async def send(self, request: Request) -> Manifest:
        for _ in range(MAX_RETRIES):
            try:
                return await self._attempt(request)
            except KubeError as error:
                if error.retry_after is None:
                    raise
                code = error.code if isinstance(error, ApiError) else _NO_CODE
                metrics.RETRIES.labels(code, request.method, (await self._credentials.current()).host).inc()
                await asyncio.sleep(error.retry_after)
        return await self._attempt(request)

    @asynccontextmanager
    async def stream(self, request: Request) -> AsyncIterator[AsyncIterator[Manifest]]:
        """One JSON object for each line of the answer, until it ends or breaks.

        Entering means that the server accepted. Nothing is retried.
        """
        access = await self._credentials.current()
        try:
            async with await self._open(access, request, None) as response:
                if response.status != 200:
                    raise await self._refusal(access, response)
                yield _json_lines(response.content)
        except _NO_ANSWER as error:
            raise _unreachable(access, request, error) from error

    async def forward(
        self,
        request: Request,
        body: bytes | AsyncIterable[bytes] | None,
        headers: Mapping[str, str],
        middlewares: Sequence[aiohttp.ClientMiddlewareType] = (),
    ) -> aiohttp.ClientResponse:
        """For a proxy subresource, whose answers are not Kubernetes' own. The caller reads and closes it.

        It takes no slot, which a target that hangs would keep from everyone else.
        """
        return await self._open(await self._credentials.current(), request, body, headers, middlewares)

    async def _attempt(self, request: Request) -> Manifest:
        body = None if request.body is None else orjson.dumps(request.body)
        queued = time.perf_counter()
        if self._throttles is not None:
            await self._throttles[request.kind].acquire()
        async with self._slots:
            access = await self._credentials.current()
            series = metrics.of_requests(request.method, access.host)
            series.wait.observe(time.perf_counter() - queued)
            series.request_size.observe(len(body or b""))
            try:
                with series.duration.time():
                    async with await self._open(access, request, body) as response:
                        answer = await response.read()
                        series.response_size.observe(len(answer))
                        if response.status >= 300:
                            raise await self._refusal(access, response)
                manifest: Manifest = orjson.loads(answer)
            except _NO_ANSWER as error:
                raise _unreachable(access, request, error) from error
        return manifest

    async def _open(
        self,
        access: Access,
        request: Request,
        body: bytes | AsyncIterable[bytes] | None,
        more_headers: Mapping[str, str] | None = None,
        middlewares: Sequence[aiohttp.ClientMiddlewareType] = (),
    ) -> aiohttp.ClientResponse:
        headers = {"Accept": request.accept, "Content-Type": request.content_type, **(more_headers or {})}
        if access.authorization:
            headers["Authorization"] = access.authorization
        return await self._session.request(
            request.method,
            URL(access.server + request.path, encoded=True),
            params=request.query,
            data=body,
            headers=headers,
            allow_redirects=False,
            ssl=access.tls,
            server_hostname=access.server_name,
            proxy=access.proxy,
            timeout=aiohttp.ClientTimeout(total=request.timeout, sock_connect=10),
            middlewares=(*middlewares, _count_try),
        )

    async def _refusal(self, access: Access, response: aiohttp.ClientResponse) -> ApiError:
        code, retry_after = response.status, response.headers.get("Retry-After", "")
        error = api_error(_status(code, await response.read()))
        if code == 401:
            self._credentials.reject(access)
            if await self._credentials.current() != access:
                error.retry_after = 0
        elif (code == 429 or code >= 500) and retry_after.isdecimal():
            error.retry_after = int(retry_after)
        return error


async def _count_try(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """A middleware, because aiohttp itself resends a PUT or DELETE whose connection dropped."""
    code = _NO_CODE
    try:
        response = await send(request)
        code = str(response.status)
        return response
    finally:
        metrics.REQUESTS.labels(code, request.method, request.url.raw_authority).inc()


def _throttles(limits: Limits) -> defaultdict[str, AsyncLimiter] | None:
    if limits.qps is None and limits.burst is None:
        return None
    # The one that is missing takes KubeRay's default.
    qps, burst = limits.qps or 100, limits.burst or 200
    return defaultdict(lambda: AsyncLimiter(burst, burst / qps))


async def _json_lines(content: aiohttp.StreamReader) -> AsyncIterator[Manifest]:
    # aiohttp's own readline refuses long lines. An unfinished last line is dropped, and watched again.
    rest = b""
    with suppress(aiohttp.ClientError, TimeoutError):
        async for chunk in content.iter_any():
            *lines, rest = (rest + chunk).split(b"\n")
            for line in lines:
                yield orjson.loads(line)


def _status(code: int, answer: bytes) -> Manifest:
    with suppress(orjson.JSONDecodeError):
        status = orjson.loads(answer)
        if isinstance(status, dict) and status.get("message"):
            return {**status, "code": code}
    # Proxies, and the server itself for unknown paths, do not answer with a Status.
    return {"code": code, "message": f"HTTP {code}: {answer[:200].decode(errors='replace').strip()}"}


def _unreachable(access: Access, request: Request, error: Exception) -> Unreachable:
    # Not the error's own text where there is a choice: some quote the request, with its headers.
    cause = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
    if isinstance(error, orjson.JSONDecodeError):
        cause = "what came back is not JSON"
    unreachable = Unreachable(f"no answer from the API server at {access.server}: {cause or 'timed out'}")
    broke = not isinstance(error, aiohttp.ClientConnectorError | TimeoutError | orjson.JSONDecodeError)
    if broke and request.method == "GET":
        unreachable.retry_after = 1
    return unreachable


def _keepalive_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """HTTP/1.1 has no ping, so TCP has to notice a dead watch: after 30 s + 3 x 5 s."""
    sock = socket.socket(*address[:3])
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # macOS has another name for the first.
    for option, value in (("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 5), ("TCP_KEEPCNT", 3)):
        if hasattr(socket, option):
            sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return sock


class _Resolver(aiohttp.ThreadedResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        with metrics.DNS_DURATION.labels(host).time():
            return await super().resolve(host, port, family)
