"""Listens, with TLS or on loopback, so that no caller's token crosses a network in the clear."""

import asyncio
import ipaddress
import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager

import structlog
from aiohttp import web
from aiohttp.http import HttpProcessingError

from raycontroller.apiserver.app import build_app
from raycontroller.apiserver.limits import MAX_HEADER_BYTES
from raycontroller.apiserver.options import Options
from raycontroller.kube.client import Client
from raycontroller.kube.connection import Limits
from raycontroller.kube.credentials import Credentials
from raycontroller.runtime import endpoints
from raycontroller.runtime.background import running
from raycontroller.runtime.certificate import CERTIFICATE_SECONDS, Certificate
from raycontroller.runtime.preflight import StartupError
from raycontroller.setting_types import Address

log = structlog.get_logger(logger_name="setup")

SHUTDOWN_SECONDS = 10.0

_LOOPBACK = "127.0.0.1"
# Priority and Fairness tells our callers apart, and a small limit here would let one hold up the others.
_POOL = Limits(in_flight=512)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """aiohttp's complaint about a malformed request quotes it, with any token in it."""
    return not (
        record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | web.RequestPayloadError)
    )


logging.getLogger("aiohttp.server").addFilter(_is_worth_logging)


class Listener:
    def __init__(self, runner: web.AppRunner, options: Options) -> None:
        self._runner, self._options = runner, options
        self._certificate = Certificate(options.cert_dir) if options.cert_dir else None
        self._server: asyncio.Server
        self.address = options.address
        """Where it really listens."""

    async def open(self) -> None:
        if self._certificate:
            self._certificate.refresh()
        await self._bind()

    def close(self) -> None:
        self._server.close()

    async def follow_certificate(self) -> None:
        """A Secret that is made after the Pod started turns TLS on."""
        while self._certificate:
            await asyncio.sleep(CERTIFICATE_SECONDS)
            before = self._certificate.context
            self._certificate.refresh_or_keep()
            if self._certificate.context is not before:
                self.close()
                await self._bind()

    async def _bind(self) -> None:
        tls = self._certificate.context if self._certificate else None
        host, port = self._options.address.host, self.address.port
        if not (tls or self._options.tls_terminated_upstream or _is_loopback(host)):
            if host:
                raise StartupError(
                    f"tokens sent to {self._options.address} would not be encrypted; "
                    "put a certificate in --cert-dir, or pass --tls-terminated-upstream"
                )
            host = _LOOPBACK
        assert self._runner.server
        try:
            self._server = await asyncio.get_running_loop().create_server(
                self._runner.server,
                host or None,
                port,
                backlog=1024,
                ssl=tls,
                ssl_handshake_timeout=self._options.client_timeout if tls else None,
            )
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)
            raise StartupError(
                f"cannot listen on {Address(host, port)} ({cause}); choose another address"
            ) from error
        self.address = Address(host, self._server.sockets[0].getsockname()[1])
        log.info("Listening", address=str(self.address), tls=bool(tls))


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@asynccontextmanager
async def serving(credentials: Credentials, options: Options) -> AsyncIterator[Listener]:
    """When the block ends, calls that are under way get SHUTDOWN_SECONDS to finish."""
    await credentials.current()
    async with AsyncExitStack() as stack:
        own = await stack.enter_async_context(aclosing(Client(credentials, _POOL)))
        runner = web.AppRunner(
            build_app(own, options),
            access_log=None,
            auto_decompress=False,
            handler_cancellation=True,
            # It also runs while a request's headers trickle in, from the first request on.
            keepalive_timeout=options.client_timeout,
            max_field_size=MAX_HEADER_BYTES,
            shutdown_timeout=SHUTDOWN_SECONDS,
        )
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        listener = Listener(runner, options)
        await listener.open()
        stack.callback(listener.close)
        # They open last, so that an answer means that the API is served.
        probes = dict.fromkeys(("/healthz", "/readyz"), endpoints.probe_handler(tuple))
        scraped = options.metrics_address if options.collect_metrics else None
        await stack.enter_async_context(endpoints.serve(options.probe_address, probes))
        await stack.enter_async_context(endpoints.serve(scraped, {"/metrics": endpoints.metrics_handler()}))
        async with running(listener.follow_certificate()):
            yield listener
