"""What one run's operators send and hear. Writes to Kubernetes and to Ray alike pass through here."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable

from aiohttp import web

from e2e.faults.mirror import History
from e2e.faults.state import stem

type Reply = web.StreamResponse | None
"""None drops the connection."""
type Forward = Callable[[], Awaitable[Reply]]
type Trap = Callable[[Forward], Awaitable[Reply]]

RAY = "ray"
"""Stands in the place of a kind's plural, in the name of a write."""

_HOLD_QUIET = 0.7
"""A held watch goes on once the operator has done all that it does on its stale view."""
_LONGEST_HOLD = 3.0
"""It may never be done: it replaces the Pods of a deleted cluster as fast as they are collected."""


class Wire:
    def __init__(self, history: History) -> None:
        self.history = history
        self.log: list[str] = []
        self._under_way: list[asyncio.Task[Reply]] = []
        self._held: dict[str, asyncio.Event] = {}
        self._began, self._held_at = time.monotonic(), history.age
        self.begin({})

    def begin(self, traps: dict[str, Trap]) -> None:
        """Starts a step. `traps` are by the name of the write that springs them."""
        self.writes: list[str] = []
        """The step's, with names such as `create-pods.demo-head.1`."""
        self.changed: set[str] = set()
        """The kinds whose watches have brought news in this step."""
        self.has_struck = False
        self._traps = traps
        self._counts: Counter[str] = Counter()

    def note(self, text: str) -> None:
        self.log.append(f"{time.monotonic() - self._began:7.2f} s  {text}")
        self.history.stir()

    @property
    def is_writing(self) -> bool:
        return not all(task.done() for task in self._under_way)

    @property
    def is_holding(self) -> bool:
        return bool(self._held)

    def tend(self) -> None:
        for task in [task for task in self._under_way if task.done()]:
            self._under_way.remove(task)
            task.result()
        is_due = self.history.quiet_for > _HOLD_QUIET or self.history.age - self._held_at > _LONGEST_HOLD
        if is_due and not self.is_writing:
            self.release()

    def close(self) -> None:
        for task in self._under_way:
            task.cancel()

    # Writes

    async def relay(self, request: web.Request, what: str, name: str, forward: Forward) -> web.StreamResponse:
        """`what` is a verb and a kind. The request's body must have been read."""
        self._counts[alike := f"{what}.{stem(name)}"] += 1
        self.writes.append(write := f"{alike}.{self._counts[alike]}")
        self._under_way.append(task := asyncio.create_task(self._carry(write, name, forward)))
        # As at a real server, a write goes on when its sender dies.
        return delivered(request, await asyncio.shield(task))

    async def before_ray(
        self, request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        """A middleware for a dashboard."""
        if request.method == "GET":
            return await handler(request)

        async def forward() -> Reply:
            try:
                return await handler(request)
            except web.HTTPException as refusal:
                return web.Response(status=refusal.status, text=refusal.text)

        await request.read()
        api = "stop" if request.path.endswith("/stop") else request.path.split("/")[2]
        return await self.relay(request, f"{request.method.lower()}-{RAY}", api, forward)

    async def _carry(self, write: str, name: str, forward: Forward) -> Reply:
        self.history.stir()
        if trap := self._traps.pop(write, None):
            self.has_struck = True
            self.note(f"THE FAULT strikes at {write}")
        reply = await (trap(forward) if trap else forward())
        self.note(f"{write} ({name}): {'no reply' if reply is None else reply.status}")
        return reply

    # Watches

    def hold(self, plural: str) -> None:
        self._held[plural], self._held_at = asyncio.Event(), self.history.age

    def release(self) -> None:
        while self._held:
            plural, released = self._held.popitem()
            released.set()
            self.note(f"the watch of {plural} goes on")

    async def passage(self, plural: str) -> None:
        if plural in self._held:
            await self._held[plural].wait()


def delivered(request: web.Request, reply: Reply) -> web.StreamResponse:
    if reply is None and request.transport:
        request.transport.abort()
    return web.Response() if reply is None else reply
