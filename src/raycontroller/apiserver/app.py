"""The routes put together, and what happens around every request: errors, logs, metrics and CORS."""

import time
from functools import cache

import structlog
from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from raycontroller.apiserver import metrics, v1, v2
from raycontroller.apiserver.callers import Callers
from raycontroller.apiserver.errors import Code, Failure, from_kubernetes
from raycontroller.apiserver.limits import MAX_BODY_BYTES
from raycontroller.apiserver.openapi import openapi_document
from raycontroller.apiserver.options import Options
from raycontroller.apiserver.page import render_page
from raycontroller.apiserver.replies import WARNINGS, deliver, failure_reply, json_reply, warning_headers
from raycontroller.kube.client import Client
from raycontroller.kube.errors import KubeError
from raycontroller.runtime.endpoints import metrics_handler, probe_handler

log = structlog.get_logger(logger_name="apiserver")

_STARTED = web.RequestKey("started", float)
_CLIENT_LEFT = 499


def build_app(own: Client, options: Options) -> web.Application:
    """`own` has the server's account, which only anonymous callers get, and only if the options say so."""
    app = web.Application(middlewares=[_around(options)], client_max_size=MAX_BODY_BYTES)
    app.on_response_prepare.append(_Headers(options.cors_origin).add)
    callers = Callers(own, options)
    app.add_routes(v1.routes(callers))
    if options.enable_v2:
        passing = v2.PassThrough(callers)
        app.add_routes(passing.routes())
        app.on_shutdown.append(passing.relay.end_watches)
    app.add_routes(
        [
            web.get("/healthz", probe_handler(tuple)),
            web.get("/openapi.json", _document),
            web.get("/swagger/{service}.swagger.json", _document),
            *(web.get(path, _page) for path in ("/", "/swagger-ui", "/swagger-ui/")),
            *([web.get("/metrics", metrics_handler())] if options.collect_metrics else []),
        ]
    )
    return app


async def _document(_: web.Request) -> web.Response:
    return json_reply(openapi_document())


@cache
def _html() -> str:
    return render_page(openapi_document())


async def _page(_: web.Request) -> web.Response:
    policy = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
    return web.Response(text=_html(), content_type="text/html", headers=policy)


def _around(options: Options) -> Middleware:
    @web.middleware
    async def around(request: web.Request, handler: Handler) -> web.StreamResponse:
        request[_STARTED] = time.perf_counter()
        metrics.IN_FLIGHT.inc()
        try:
            if options.cors_origin and _is_preflight(request):
                reply: web.StreamResponse = web.Response(status=204)
            else:
                reply = await _answer(request, handler)
            # aiohttp would send it too, but wait for ever on a client that does not read.
            await deliver(request, _send(request, reply), options.client_timeout)
        except ConnectionError:
            # aiohttp finds the connection gone, and says nothing.
            return web.Response(status=_CLIENT_LEFT)
        finally:
            metrics.IN_FLIGHT.dec()
        return reply

    return around


def _is_preflight(request: web.Request) -> bool:
    return request.method == "OPTIONS" and hdrs.ACCESS_CONTROL_REQUEST_METHOD in request.headers


async def _send(request: web.Request, reply: web.StreamResponse) -> None:
    await reply.prepare(request)
    await reply.write_eof()


async def _answer(request: web.Request, handler: Handler) -> web.StreamResponse:
    headers = {}
    try:
        return await handler(request)
    except Failure as error:
        failure = error
    except KubeError as error:
        failure = from_kubernetes(error)
    except TimeoutError:
        failure = Failure(
            Code.TIMED_OUT, "Kubernetes or Ray took too long; a write may have happened all the same"
        )
    except web.HTTPNotFound:
        failure = Failure(Code.NOT_FOUND, "there is no such route; /swagger-ui/ lists them")
    except web.HTTPMethodNotAllowed as error:
        headers["Allow"] = error.headers["Allow"]
        failure = Failure(Code.NO_SUCH_METHOD, f"this route takes only {headers['Allow']}")
    except ConnectionError:
        raise
    except Exception as error:
        log.error("A request crashed", method=request.method, path=request.path, exc_info=error)
        failure = Failure(Code.CRASHED, "the server failed; see its log")
    reply = failure_reply(failure, as_status=request.path.startswith(v2.PREFIXES))
    reply.headers.update(headers)
    return reply


class _Headers:
    """Runs as a reply starts, which for a watch is long before its handler ends."""

    def __init__(self, cors_origin: str | None) -> None:
        self._fixed = {"X-Content-Type-Options": "nosniff"}
        if cors_origin:
            self._fixed |= {
                "Access-Control-Allow-Origin": cors_origin,
                "Access-Control-Allow-Methods": "GET, POST, PUT, PATCH, DELETE",
                "Access-Control-Allow-Headers": "Authorization, Content-Type, X-Ray-Authorization",
                "Access-Control-Expose-Headers": "Warning",
            }

    async def add(self, request: web.Request, reply: web.StreamResponse) -> None:
        reply.headers.update(self._fixed)
        for warning in warning_headers(request.get(WARNINGS, ())):
            reply.headers.add("Warning", warning)
        if _STARTED in request and reply.status != _CLIENT_LEFT:
            _record(request, reply.status, time.perf_counter() - request[_STARTED])


def _record(request: web.Request, status: int, seconds: float) -> None:
    resource = request.match_info.route.resource
    route = resource.canonical if resource else ""
    method = request.method if request.method in hdrs.METH_ALL else "other"
    metrics.REQUESTS.labels(method, route, status).inc()
    metrics.DURATION.labels(method, route).observe(seconds)
    # No query, header, body or message: each can hold a secret.
    write = log.debug if method in ("GET", "HEAD", "OPTIONS") and status < 400 else log.info
    write(
        "Answered",
        method=method,
        path=request.path[:300],
        status=status,
        seconds=round(seconds, 4),
        peer=request.remote,
    )
