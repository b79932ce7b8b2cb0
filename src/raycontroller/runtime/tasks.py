"""Concurrency inside a pass."""

import asyncio
from collections.abc import Awaitable, Iterable


async def together(steps: Iterable[Awaitable[object]]) -> None:
    """Runs all steps to their end, and then raises the first error.

    A TaskGroup would cancel the others, leaving writes that may or may not have happened.
    """
    for outcome in await asyncio.gather(*steps, return_exceptions=True):
        if isinstance(outcome, BaseException):
            raise outcome
