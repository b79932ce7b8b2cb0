"""A pool of HTTP connections to the API server: authentication, limits, retries and metrics."""

import asyncio
import socket
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
import orjson
from aiohttp.abc import ResolveResult
from aiolimiter import AsyncLimiter
from yarl import URL

from raycontroller import __version__
from raycontroller.kube import metrics
from raycontroller.kube.credentials import Access, Credentials
from raycontroller.kube.errors import ApiError, Unreachable, api_error
from raycontroller.kube.objects import Manifest

JSON = "application/json"
MAX_RETRIES = 10


@dataclass(frozen=True, slots=True)
class Limits:
    in_flight: int = 64
    """Bounded so that Priority and Fairness never queues our Lease behind our own traffic."""
    qps: float | None = None
    """For each kind. Neither this nor `burst` means no throttle."""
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


class _Retry(Exception):
    def __init__(self, error: Exception, code: str, after: float) -> None:
        self.error, self.code, self.after = error, code, after


class Connection:
    def __init__(self, credentials: Credentials, limits: Limits | None = None) -> None:
        limits = limits or Limits()
        self.before_write: Callable[[], None] = lambda: None
        """Runs at the last moment before each write, and stops it by raising."""
        self._credentials = credentials
        self._slots = asyncio.Semaphore(limits.in_flight)
        self._throttles = _throttles(limits)
        self._session = aiohttp.ClientSession(
            # `_slots` is the limit, so that watches count against none.
            connector=aiohttp.TCPConnector(limit=0, socket_factory=_keepalive_socket, resolver=_Resolver()),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": f"raycontroller/{__version__}", "Accept-Encoding": "identity"},
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def send(self, request: Request) -> Manifest:
        for retries_left in reversed(range(MAX_RETRIES + 1)):
            try:
                return await self._attempt(request)
            except _Retry as retry:
                if not retries_left:
                    raise retry.error from None
                host = _host(await self._credentials.current())
                metrics.RETRIES.labels(retry.code, request.method, host).inc()
                await asyncio.sleep(retry.after)
        raise AssertionError("the last attempt returns or raises")

    @asynccontextmanager
    async def stream(self, request: Request) -> AsyncIterator[AsyncIterator[Manifest]]:
        """One JSON object for each line of the answer. Entering means that the server accepted."""
        access = await self._credentials.current()
        try:
            async with await self._open(access, request, None) as response:
                if not response.ok:
                    raise self._error(access, response, await response.read())
                yield _json_lines(response.content)
        except (aiohttp.ClientError, TimeoutError, orjson.JSONDecodeError) as error:
            raise _unreachable(access, error) from error

    async def _attempt(self, request: Request) -> Manifest:
        body = None if request.body is None else orjson.dumps(request.body)
        queued = time.perf_counter()
        if self._throttles is not None:
            await self._throttles[request.kind].acquire()
        async with self._slots:
            access = await self._credentials.current()
            if request.method != "GET":
                self.before_write()
            sent = time.perf_counter()
            try:
                async with await self._open(access, request, body) as response:
                    answer = await response.read()
            except (aiohttp.ClientError, TimeoutError) as error:
                broke = not isinstance(error, aiohttp.ClientConnectorError | TimeoutError)
                if broke and request.method == "GET":
                    raise _Retry(_unreachable(access, error), "<error>", after=1) from error
                raise _unreachable(access, error) from error

        labels = (request.method, _host(access))
        metrics.WAIT.labels(*labels).observe(sent - queued)
        metrics.DURATION.labels(*labels).observe(time.perf_counter() - sent)
        metrics.REQUEST_SIZE.labels(*labels).observe(len(body or b""))
        metrics.RESPONSE_SIZE.labels(*labels).observe(len(answer))
        if response.ok and response.content_type == JSON:
            manifest: Manifest = orjson.loads(answer)
            return manifest
        raise await self._failure(access, response, answer)

    async def _open(self, access: Access, request: Request, body: bytes | None) -> aiohttp.ClientResponse:
        headers = {"Accept": request.accept, "Content-Type": request.content_type}
        if access.authorization:
            headers["Authorization"] = access.authorization
        code = "<error>"
        try:
            response = await self._session.request(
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
            )
            code = str(response.status)
            return response
        finally:
            metrics.REQUESTS.labels(code, request.method, _host(access)).inc()

    async def _failure(self, access: Access, response: aiohttp.ClientResponse, answer: bytes) -> Exception:
        error = self._error(access, response, answer)
        if response.status == 401 and await self._credentials.current() != access:
            return _Retry(error, "401", after=0)
        retry_after = response.headers.get("Retry-After", "")
        if (response.status == 429 or response.status >= 500) and retry_after.isdigit():
            return _Retry(error, str(response.status), after=int(retry_after))
        return error

    def _error(self, access: Access, response: aiohttp.ClientResponse, answer: bytes) -> ApiError:
        if response.status == 401:
            self._credentials.reject(access)
        # Proxies, and the server itself for unknown paths, answer in plain text.
        status = orjson.loads(answer) if response.content_type == JSON else {}
        text = f"HTTP {response.status}: {answer[:200].decode(errors='replace').strip()}"
        return api_error({"message": text, **status, "code": response.status})


def _throttles(limits: Limits) -> defaultdict[str, AsyncLimiter] | None:
    if limits.qps is None and limits.burst is None:
        return None
    # The one that is missing takes KubeRay's default.
    qps, burst = limits.qps or 100, limits.burst or 200
    return defaultdict(lambda: AsyncLimiter(burst, burst / qps))


async def _json_lines(content: aiohttp.StreamReader) -> AsyncIterator[Manifest]:
    # aiohttp's own readline refuses long lines. An unfinished last line is dropped, and watched again.
    rest = b""
    async for chunk in content.iter_any():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield orjson.loads(line)


def _host(access: Access) -> str:
    return access.server.split("/")[2]


def _unreachable(access: Access, error: Exception) -> Unreachable:
    # Not the error's own text where there is a choice: some quote the request, with its headers.
    cause = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
    return Unreachable(f"no answer from the API server at {access.server}: {cause or 'timed out'}")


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
