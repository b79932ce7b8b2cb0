"""A deduplicating, delaying priority queue of keys.

- Adds of a waiting key merge, keeping the higher priority and the earlier time.
- A key is with one worker at most. Adds meanwhile cause exactly one more run.
- Higher priorities go first, and may starve lower ones. Ties go in order of arrival.
"""

import asyncio
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass

from raycontroller.workqueue.metrics import QueueMetrics

NORMAL = 0
LOW = -100
"""For keys that are only being looked over, as after a restart."""


@dataclass(slots=True)
class _Waiting:
    priority: int
    due: float
    timer: asyncio.TimerHandle | None = None
    """Set until the key is due."""


class WorkQueue[K: Hashable]:
    def __init__(self, name: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[K, _Waiting] = {}
        self._active: dict[K, float] = {}
        # By priority, the waiting keys that are due and not active. `_available` counts them.
        self._lanes: dict[int, OrderedDict[K, None]] = {}
        self._available = asyncio.Semaphore(0)
        self._closed = False
        self._metrics = QueueMetrics(name)
        self._metrics.unfinished.set_function(lambda: sum(self._ages()))
        self._metrics.longest.set_function(self.longest_running)
        self._lane(NORMAL)

    def add(self, key: K, *, priority: int = NORMAL, after: float = 0, is_news: bool = False) -> None:
        """As in client-go, the metrics count a delayed add as a retry. `is_news` marks one that is not."""
        if self._closed:
            return
        due = self._loop.time() + max(after, 0)
        if after > 0 and not is_news:
            self._metrics.retries.inc()
        if waiting := self._waiting.get(key):
            self._promote(key, waiting, priority)
            if waiting.timer is None or (after > 0 and waiting.due <= due):
                return
            waiting.timer.cancel()
            waiting.due = due
        else:
            waiting = self._waiting[key] = _Waiting(priority, due)
        if after > 0:
            waiting.timer = self._loop.call_later(after, self._become_due, key)
        else:
            self._become_due(key)

    async def get(self) -> tuple[K, int] | None:
        """The next key and its priority, or None once closed. The caller must call `done`."""
        await self._available.acquire()
        if self._closed:
            self._available.release()  # Wakes the next worker.
            return None
        priority = max(priority for priority, lane in self._lanes.items() if lane)
        key, _ = self._lanes[priority].popitem(last=False)
        self._active[key] = now = self._loop.time()
        self._metrics.wait.observe(now - self._waiting.pop(key).due)
        return key, priority

    def done(self, key: K) -> None:
        self._metrics.work.observe(self._loop.time() - self._active.pop(key))
        if (waiting := self._waiting.get(key)) and waiting.timer is None:
            self._offer(key, waiting)

    def close(self) -> None:
        """Hands out no more keys."""
        self._closed = True
        self._available.release()
        for waiting in self._waiting.values():
            if waiting.timer:
                waiting.timer.cancel()

    def longest_running(self) -> float:
        return max(self._ages(), default=0)

    def _promote(self, key: K, waiting: _Waiting, priority: int) -> None:
        if priority <= waiting.priority:
            return
        if key in self._lane(waiting.priority):
            del self._lane(waiting.priority)[key]
            self._lane(priority)[key] = None
        waiting.priority = priority

    def _become_due(self, key: K) -> None:
        waiting = self._waiting[key]
        waiting.timer = None
        self._metrics.adds.inc()
        if key not in self._active:
            self._offer(key, waiting)

    def _offer(self, key: K, waiting: _Waiting) -> None:
        self._lane(waiting.priority)[key] = None
        self._available.release()

    def _lane(self, priority: int) -> OrderedDict[K, None]:
        if priority not in self._lanes:
            lane = self._lanes[priority] = OrderedDict()
            self._metrics.depth(priority).set_function(lambda: len(lane))
        return self._lanes[priority]

    def _ages(self) -> list[float]:
        return [self._loop.time() - started for started in self._active.values()]
