"""The last check before a write leaves the process."""

from collections.abc import Callable

import aiohttp
from aiohttp.connector import Connection


def guarded_requests(before_write: Callable[[], None]) -> type[aiohttp.ClientRequest]:
    """For a session's `request_class`. A middleware runs before connecting, which can outlast a Lease."""

    class Guarded(aiohttp.ClientRequest):
        async def send(self, conn: Connection) -> aiohttp.ClientResponse:
            if self.method != "GET":
                before_write()
            return await super().send(conn)

    return Guarded
