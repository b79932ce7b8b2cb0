"""The event loop of a process that runs for months, and whose memory must not creep up."""

import asyncio
import ctypes
import gc
from collections.abc import Coroutine
from typing import Any

import uvloop

from raycontroller.runtime.background import running

SWEEP_SECONDS = 120.0


def run(main: Coroutine[Any, Any, None]) -> None:
    # Full collections would otherwise walk every imported module again and again.
    gc.freeze()
    # One decoded Pod has half as many containers as start a collection by default, and none in a cycle.
    gc.set_threshold(20_000)
    uvloop.run(swept(main))


async def swept(main: Coroutine[Any, Any, None]) -> None:
    async with running(_sweep()):
        await main


async def _sweep() -> None:
    while True:
        await asyncio.sleep(SWEEP_SECONDS)
        # The traceback of a failed request is a cycle, and these would take hours to reach the threshold.
        gc.collect()
        # glibc keeps freed pages. Each new TLS connection would pin 256 KiB of them in its buffer.
        if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
            trim(0)
