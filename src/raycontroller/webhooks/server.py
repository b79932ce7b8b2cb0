"""Serves the webhooks over TLS. It needs no cache and no Lease, so every replica answers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import orjson
import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import Counter, Gauge, Histogram
from pydantic import BaseModel, Field, ValidationError

from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import Resource
from raycontroller.runtime.background import running
from raycontroller.runtime.certificate import CERTIFICATE_SECONDS, Certificate
from raycontroller.runtime.endpoints import serve
from raycontroller.runtime.metrics import WEBHOOK_PANICS
from raycontroller.runtime.preflight import StartupError
from raycontroller.settings import Settings
from raycontroller.webhooks.admission import PARSERS, admit

log = structlog.get_logger(logger_name="webhooks")

# The API server takes 3 MiB for an object, and an update brings two.
MAX_BODY_BYTES = 7 * 2**20

_PREFIX = "controller_runtime_webhook_"
_LATENCY = Histogram(f"{_PREFIX}latency_seconds", "Length of an admission request.", ("webhook",))
_REQUESTS = Counter(f"{_PREFIX}requests_total", "Admission requests, by HTTP code.", ("webhook", "code"))
_IN_FLIGHT = Gauge(f"{_PREFIX}requests_in_flight", "Admission requests being served.", ("webhook",))


class _Request(BaseModel):
    uid: str
    new: Manifest | None = Field(None, alias="object")
    old: Manifest | None = Field(None, alias="oldObject")


class _Review(BaseModel):
    request: _Request


@asynccontextmanager
async def serving(settings: Settings) -> AsyncIterator[None]:
    """Raises StartupError without a usable certificate, or if the port is taken."""
    certificate = Certificate(settings.webhook_cert_dir)
    certificate.refresh()
    if certificate.context is None:
        raise StartupError(
            f"ENABLE_WEBHOOKS needs tls.crt and tls.key in {settings.webhook_cert_dir}; "
            "mount a Secret there, as config/webhook does"
        )
    routes = {_path(kind): _handler(kind, settings) for kind in PARSERS}
    async with (
        serve(
            settings.webhook_addr, routes, method="POST", tls=certificate.context, max_bytes=MAX_BODY_BYTES
        ),
        running(_follow(certificate)),
    ):
        yield


async def _follow(certificate: Certificate) -> None:
    while True:
        await asyncio.sleep(CERTIFICATE_SECONDS)
        certificate.refresh_or_keep()


def _path(kind: Resource) -> str:
    return f"/validate-ray-io-v1-{kind.kind.lower()}"


def _handler(kind: Resource, settings: Settings) -> Handler:
    path = _path(kind)

    async def answer(request: web.Request) -> web.Response:
        try:
            asked = _Review.model_validate_json(await request.read()).request
        except web.HTTPRequestEntityTooLarge as error:
            return web.Response(status=error.status, text=error.text)
        except ValidationError:
            return web.Response(status=400, text="The body is not an AdmissionReview with a request")
        try:
            response = {"uid": asked.uid, **admit(kind, asked.new, asked.old, settings.gates)}
        except Exception:
            WEBHOOK_PANICS.inc()
            log.exception("Validation crashed", webhook=path)
            return web.Response(status=500, text="Validation crashed; see the operator's log")
        review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        return web.Response(body=orjson.dumps(review), content_type="application/json")

    async def handle(request: web.Request) -> web.Response:
        with _LATENCY.labels(path).time(), _IN_FLIGHT.labels(path).track_inprogress():
            response = await answer(request)
        _REQUESTS.labels(path, response.status).inc()
        return response

    return handle
