"""The process's HTTP endpoints: metrics, probes and webhooks."""

import os
import ssl
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client.aiohttp import make_aiohttp_handler

from raycontroller.runtime.preflight import StartupError

type Address = tuple[str, int]


def metrics_handler() -> Handler:
    render = make_aiohttp_handler()

    async def handle(request: web.Request) -> web.StreamResponse:
        # KubeRay's chart probes this path, and allows a second. On its tenth of a CPU, rendering the series
        # of a large fleet would take longer, and the kubelet would end the process.
        if request.headers.get("User-Agent", "").startswith("kube-probe/"):
            return web.Response(text="ok")
        return await render(request)

    return handle


def probe_handler(problems: Callable[[], Sequence[str]]) -> Handler:
    async def handle(_: web.Request) -> web.Response:
        found = problems()
        return web.Response(status=503 if found else 200, text="\n".join(found or ["ok"]))

    return handle


@asynccontextmanager
async def serve(
    address: Address | None,
    routes: Mapping[str, Handler],
    *,
    method: str = "GET",
    tls: ssl.SSLContext | None = None,
    max_bytes: int = 2**20,
) -> AsyncIterator[None]:
    """An empty host is every interface. With no address, nothing is served."""
    app = web.Application(client_max_size=max_bytes)
    app.add_routes(web.route(method, path, handler) for path, handler in routes.items())
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.5)
    await runner.setup()
    try:
        if address:
            host, port = address
            try:
                await web.TCPSite(runner, host or None, port, ssl_context=tls).start()
            except OSError as error:
                cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
                paths = " and ".join(routes)
                raise StartupError(
                    f"cannot serve {paths} on {host}:{port} ({cause}); choose another address"
                ) from error
        yield
    finally:
        await runner.cleanup()
