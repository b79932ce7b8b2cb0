"""The check that stops the writes of a process that does not lead, and those of a dry run."""

from collections.abc import Callable
from typing import Any

import aiohttp
from aiohttp.connector import Connection


def guarded_requests(before_write: Callable[[], None]) -> type[aiohttp.ClientRequest]:
    """For a session's `request_class`, of which aiohttp makes one for each try.

    `before_write` runs twice: first so that a refused write does not wait for a connection, and again just
    before sending, since connecting can outlast a Lease.
    """

    class Guarded(aiohttp.ClientRequest):
        def __init__(self, method: str, *arguments: Any, **options: Any) -> None:
            if method != "GET":
                before_write()
            super().__init__(method, *arguments, **options)

        async def send(self, conn: Connection) -> aiohttp.ClientResponse:
            if self.method != "GET":
                before_write()
            return await super().send(conn)

    return Guarded
