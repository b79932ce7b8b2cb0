"""A queue, and a fixed number of workers that run one reconciler on its keys."""

import asyncio
import uuid
from collections.abc import Iterable
from functools import partial
from typing import Any

import structlog
from structlog.contextvars import bind_contextvars

from raycontroller.informers.store import Change
from raycontroller.kube.errors import Conflict, KubeError, blames_namespace_deletion
from raycontroller.kube.objects import Key, Object
from raycontroller.runtime.background import is_being_cancelled
from raycontroller.runtime.election import LeaseLost
from raycontroller.runtime.metrics import ControllerMetrics
from raycontroller.runtime.reconcile import Reconcile, RetryError, TerminalError
from raycontroller.runtime.watches import Watch
from raycontroller.workqueue.backoff import Backoff
from raycontroller.workqueue.queue import LOW, NORMAL, WorkQueue

PASS_TIMEOUT = 300.0


class Controller:
    def __init__(self, kind: str, reconcile: Reconcile, watches: Iterable[Watch[Any]], workers: int) -> None:
        self.name = kind.lower()
        self.queue: WorkQueue[Key] = WorkQueue(self.name)
        self._kind, self._reconcile, self._workers = kind, reconcile, workers
        self._backoff: Backoff[Key] = Backoff()
        self._log = structlog.get_logger(logger_name=f"controllers.{kind}")
        self._metrics = ControllerMetrics(self.name)
        self._metrics.workers.set(workers)
        for watch in watches:
            watch.informer.store.subscribe(partial(self._enqueue, watch))

    @property
    def stuck(self) -> bool:
        """Whether a pass has outlived even its cancellation."""
        return self.queue.longest_running() > 2 * PASS_TIMEOUT

    async def run(self) -> None:
        """Returns once the queue is closed and the last pass has ended."""
        self._log.info("Starting workers", workers=self._workers)
        async with asyncio.TaskGroup() as tasks:
            for _ in range(self._workers):
                tasks.create_task(self._work())

    def _enqueue[T: Object](self, watch: Watch[T], change: Change[T]) -> None:
        priority = LOW if change.routine else NORMAL
        for key in watch.keys(change):
            self.queue.add(key, priority=priority, after=watch.after(key), is_news=True)

    async def _work(self) -> None:
        while item := await self.queue.get():
            key, priority = item
            subject = {"name": key.name, "namespace": key.namespace}
            bind_contextvars(**{self._kind: subject, "reconcileID": str(uuid.uuid4())})
            try:
                with self._metrics.active.track_inprogress(), self._metrics.time.time():
                    result, delay = await self._pass(key)
                self._metrics.results[result].inc()
                if delay is not None:
                    self.queue.add(key, priority=priority, after=delay)
            finally:
                self.queue.done(key)
            # Passes that write nothing never await, and a run of them would starve the Lease.
            await asyncio.sleep(0)

    async def _pass(self, key: Key) -> tuple[str, float | None]:
        """The result's metric label, and the delay before the next pass."""
        try:
            async with asyncio.timeout(PASS_TIMEOUT) as deadline:
                delay = (await self._reconcile(key)).requeue_after
        except Conflict as error:
            self._log.debug("Reconciling again from a fresher view", cause=str(error))
            return "requeue", self._backoff.fail(key)
        except (Exception, asyncio.CancelledError) as error:
            # Awaiting something that was cancelled raises this too, and must not cost a worker.
            if isinstance(error, asyncio.CancelledError) and is_being_cancelled():
                raise
            delay = self._retry_delay(key, error)
            if isinstance(error, KubeError | RetryError) and blames_namespace_deletion(str(error)):
                # Nothing is wrong: the resource is about to be deleted too.
                self._log.debug("The namespace is being deleted", cause=str(error))
                return "requeue", delay
            self._report(error, timed_out=deadline.expired())
            return "error", delay
        self._backoff.forget(key)
        return "success" if delay is None else "requeue_after", delay

    def _report(self, error: BaseException, *, timed_out: bool) -> None:
        self._metrics.errors.inc()
        if isinstance(error, TerminalError):
            self._metrics.terminal_errors.inc()
        if timed_out:
            self._metrics.timeouts.inc()
            self._log.error("Reconciler error", error=f"the pass took more than {PASS_TIMEOUT:g} s")
        elif isinstance(error, KubeError | RetryError | TerminalError | LeaseLost):
            self._log.error("Reconciler error", error=str(error))
        else:
            self._metrics.panics.inc()
            self._log.error("Reconciler error", exc_info=error)

    def _retry_delay(self, key: Key, error: BaseException) -> float | None:
        if isinstance(error, TerminalError):
            return None
        if isinstance(error, RetryError):
            return self._backoff.fail(key, within=error.within)
        return self._backoff.fail(key)
