"""Runs the API server as this process."""

import asyncio
import signal
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import structlog

from raycontroller import __version__
from raycontroller.apiserver.options import Options
from raycontroller.apiserver.server import serving
from raycontroller.cli import event_loop
from raycontroller.kube.credentials import Credentials
from raycontroller.kube.errors import KubeError
from raycontroller.runtime.preflight import StartupError

log = structlog.get_logger(logger_name="setup")


def run(kubeconfig: Path | None, options: Mapping[str, Any]) -> int:
    """Returns the exit code."""
    try:
        event_loop.run(_serve(Credentials(kubeconfig), Options(**options)))
    except (StartupError, KubeError) as error:
        log.error(str(error))
        return 1
    return 0


async def _serve(credentials: Credentials, options: Options) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    log.info("Starting", version=__version__)
    if options.allow_anonymous:
        log.warning("Callers without a token get all the rights of this server's account")
    async with serving(credentials, options):
        await stopping.wait()
