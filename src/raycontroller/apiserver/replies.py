"""Writes replies, and gives up on a client that does not take them."""

import asyncio
import json
from collections.abc import Awaitable, Sequence

import orjson
from aiohttp import web

from raycontroller.apiserver.errors import Code, Failure
from raycontroller.kube.connection import JSON

WARNINGS = web.RequestKey("warnings", list)

_MAX_WARNINGS = 20
_MAX_WARNING_LENGTH = 300


def json_reply(document: object, status: int = 200) -> web.Response:
    return web.Response(body=orjson.dumps(document), status=status, content_type=JSON)


def failure_reply(failure: Failure, *, as_status: bool) -> web.Response:
    """Clients of the pass-through expect Kubernetes' own form, a Status."""
    code, message = failure.code, str(failure).encode(errors="backslashreplace").decode()
    status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.status}
    reply = json_reply((status if as_status else {"code": code.grpc}) | {"message": message}, code.status)
    if code is Code.UNAUTHENTICATED:
        reply.headers["WWW-Authenticate"] = "Bearer"
    if code is Code.TOO_SLOW:
        reply.force_close()
    return reply


def warning_headers(warnings: Sequence[str]) -> list[str]:
    """In the form that Kubernetes uses. Clients refuse a reply with too many headers, or too long a one."""
    shown = list(dict.fromkeys(warnings))
    if len(shown) > _MAX_WARNINGS:
        shown[_MAX_WARNINGS:] = [f"and {len(shown) - _MAX_WARNINGS} more"]
    return [f"299 - {json.dumps(each[:_MAX_WARNING_LENGTH])}" for each in shown]


async def deliver(request: web.Request, writing: Awaitable[object], timeout: float) -> None:
    """Raises ConnectionError if the client has gone, or is too slow."""
    try:
        async with asyncio.timeout(timeout):
            await writing
    except TimeoutError:
        hang_up(request)
        raise ConnectionResetError from None


def hang_up(request: web.Request) -> None:
    """Unlike a close, this neither waits for the client nor looks like the end of a reply."""
    if request.transport:
        request.transport.abort()
