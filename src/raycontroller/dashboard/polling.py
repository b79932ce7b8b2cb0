"""Makes a dashboard look like an informer: a pass reads the last answer, and never waits for Ray."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextvars import Context
from typing import Any

import structlog

from raycontroller.dashboard.client import Dashboard
from raycontroller.dashboard.transport import DashboardError, Head
from raycontroller.kube.objects import Key
from raycontroller.kube.rehearsal import REHEARSAL, Write

log = structlog.get_logger(logger_name="dashboard")


type Question[A] = Callable[[Dashboard], Awaitable[A]]
"""Must compare equal from pass to pass, as a plain function or a frozen dataclass does."""

QUICKEST = 0.2
"""Seconds between polls at first and after a write, when news is likely. They grow to the interval."""
WRITE_PAUSE = 1.0
"""The least time from the end of one write to the next of the same name."""


class Poller[A]:
    """Asks one head one question, again and again, and wakes the owner when the answer changes."""

    def __init__(
        self,
        dashboard: Dashboard,
        question: Question[A],
        interval: float,
        wake: Callable[[], None],
        spawn: Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]],
    ) -> None:
        self.answer: A | DashboardError | None = None
        """None until there is one that was asked for after our last write had finished."""
        self.writing: str | None = None
        """The name of the write that is under way."""
        self.written: dict[str, DashboardError | None] = {}
        """How the last write of each name ended."""
        self._dashboard, self._question, self._interval = dashboard, question, interval
        self._wake, self._spawn = wake, spawn
        self._not_before: dict[str, float] = {}
        self._polling: asyncio.Task[None] | None = spawn(self._poll())
        self._write: asyncio.Task[None] | None = None

    def ask(self, question: Question[A]) -> None:
        if question != self._question:
            self._question = question
            self._start_over()

    def write(self, name: str, call: Callable[[Dashboard], Awaitable[object]]) -> None:
        """Starts `call` in the background, unless a write is under way. Its end brings a fresh answer."""
        if rehearsal := REHEARSAL.get():
            rehearsal.writes.append(Write("send", "Ray", name, note=self._dashboard.head.pod.name))
        elif self.writing is None:
            self.writing = name
            self._write = self._spawn(self._carry_out(name, call))

    def close(self) -> None:
        for task in filter(None, (self._polling, self._write)):
            task.cancel()
        # A cancelled task keeps its frames, and they this poller. Cycles are collected only rarely.
        self._polling = self._write = None

    def _start_over(self) -> None:
        self.answer = None
        if self._polling:
            self._polling.cancel()
            self._polling = self._spawn(self._poll())

    async def _poll(self) -> None:
        began = _now()
        while True:
            answer = await self._guarded(self._question)
            # aiohttp loses a cancellation that comes at the same moment as a timeout.
            if self._polling is not asyncio.current_task():
                return
            before, self.answer = self.answer, answer
            if _gist(answer) != _gist(before):
                self._wake()
            await asyncio.sleep(min(self._interval, max(QUICKEST, (_now() - began) / 10)))

    async def _carry_out(self, name: str, call: Callable[[Dashboard], Awaitable[object]]) -> None:
        await asyncio.sleep(max(0, self._not_before.get(name, 0) - _now()))
        outcome = await self._guarded(call)
        self.written[name] = outcome if isinstance(outcome, DashboardError) else None
        self._not_before[name] = _now() + WRITE_PAUSE
        self.writing = None
        self._start_over()

    async def _guarded[R](self, call: Callable[[Dashboard], Awaitable[R]]) -> R | DashboardError:
        try:
            return await call(self._dashboard)
        except DashboardError as error:
            # The error is kept, and through these it would keep the whole answer.
            error.__context__ = None
            return error.with_traceback(None)
        except Exception as error:  # It would otherwise end the task group, and with it the operator.
            log.error("A dashboard call crashed", head=str(self._dashboard.head.pod), exc_info=error)
            return DashboardError("the operator could not handle the dashboard's answer; see its log")


class Pollers[A]:
    """One controller's pollers. `run` is a service of the manager, and owns all their tasks."""

    def __init__(self, connect: Callable[[Head], Dashboard], *, interval: float) -> None:
        self.wake: Callable[[Key], None] = lambda owner: None
        """Set this to the `add` of the controller's queue."""
        self._connect, self._interval = connect, interval
        self._tasks = asyncio.TaskGroup()
        self._of: dict[Key, dict[Head, Poller[A]]] = {}

    async def run(self) -> None:
        async with self._tasks:
            await asyncio.Future()

    def follow(self, owner: Key, head: Head, question: Question[A]) -> Poller[A]:
        """The owner's poller for this head. A changed question discards the answer."""
        pollers = self._of.setdefault(owner, {})
        if head not in pollers:
            pollers[head] = Poller(
                self._connect(head), question, self._interval, lambda: self.wake(owner), self._spawn
            )
        pollers[head].ask(question)
        return pollers[head]

    def retain(self, owner: Key, heads: Collection[Head | None] = ()) -> None:
        """Ends the owner's pollers, and their writes, for all other heads. Every pass must call this."""
        pollers = self._of.get(owner, {})
        for head in [head for head in pollers if head not in heads]:
            pollers.pop(head).close()
        if not pollers:
            self._of.pop(owner, None)

    def _spawn(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        # A fresh context, or its log lines would carry the id of the pass that started it.
        return self._tasks.create_task(coroutine, context=Context())


def _gist(answer: object) -> object:
    return str(answer) if isinstance(answer, DashboardError) else answer


def _now() -> float:
    return asyncio.get_running_loop().time()
