"""Records Events in the background. Recording never blocks or fails a pass.

Repeats form a series, as in client-go: the second occurrence is patched in at once, and later ones when the
series is refreshed or closed. The note is not part of what makes two Events the same.
"""

import asyncio
import random
import socket
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import structlog

from raycontroller.kube.client import Client
from raycontroller.kube.errors import (
    AlreadyExists,
    KubeError,
    NotFound,
    Unreachable,
    blames_namespace_deletion,
)
from raycontroller.kube.objects import Key, Manifest, Object, format_time, key_of
from raycontroller.kube.rehearsal import REHEARSAL, Write
from raycontroller.kube.resources import EVENTS, Resource
from raycontroller.runtime.background import running

log = structlog.get_logger(logger_name="events")

QUEUE_SIZE = 1000
SENDERS = 4
TRIES = 12
RETRY_SECONDS = 10.0
IDLE_SECONDS = 6 * 60
REFRESH_SECONDS = 30 * 60
NORMAL_BURST = 100
NORMAL_PER_SECOND = 10
"""Limits the Normal Events of each reason. When a fleet starts, they would be a third of our requests."""
_MAX_NOTE_BYTES = 1024


@dataclass(frozen=True, slots=True)
class Event:
    """Equal Events are repeats of each other."""

    resource: Resource
    key: Key
    uid: str
    version: int
    type: str
    reason: str
    action: str
    note: str = field(compare=False)


@dataclass(slots=True)
class _Series:
    event: Event
    first: int = field(default_factory=time.time_ns)
    last: datetime = field(default_factory=lambda: datetime.now(UTC))
    count: int = 0
    sent_count: int = 0
    seen_at: float = 0.0
    sent_at: float = 0.0
    sending: asyncio.Lock = field(default_factory=asyncio.Lock)

    def manifest(self) -> Manifest:
        event = self.event
        reporter = f"{event.resource.kind.lower()}-controller"
        manifest: Manifest = {
            "metadata": {
                "namespace": event.key.namespace,
                "name": f"{event.key.name[:230].rstrip('.-')}.{self.first:x}",
            },
            "eventTime": format_time(datetime.fromtimestamp(self.first / 1e9, UTC), micro=True),
            "reportingController": reporter,
            "reportingInstance": f"{reporter}-{socket.gethostname()}",
            "type": event.type,
            "reason": event.reason,
            "action": event.action,
            "note": event.note.encode(errors="replace")[:_MAX_NOTE_BYTES].decode(errors="ignore"),
            "regarding": {
                "apiVersion": event.resource.api_version,
                "kind": event.resource.kind,
                "namespace": event.key.namespace,
                "name": event.key.name,
                "uid": event.uid,
                "resourceVersion": str(event.version),
            },
        }
        if self.count > 1:
            manifest["series"] = {"count": self.count, "lastObservedTime": format_time(self.last, micro=True)}
        return manifest


@dataclass(slots=True)
class _Allowance:
    """A token bucket."""

    left: float = NORMAL_BURST
    at: float = 0.0

    def take(self, now: float) -> bool:
        self.left, self.at = min(self.left + (now - self.at) * NORMAL_PER_SECOND, NORMAL_BURST), now
        if self.left < 1:
            return False
        self.left -= 1
        return True


class Broadcaster:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._loop = asyncio.get_running_loop()
        self._series: dict[Event, _Series] = {}
        self._unsent: asyncio.Queue[_Series] = asyncio.Queue(QUEUE_SIZE)
        self._allowances: dict[str, _Allowance] = defaultdict(_Allowance)

    def record(self, event: Event) -> None:
        is_routine = event.type == "Normal" and event not in self._series
        if is_routine and not self._allowances[event.reason].take(self._loop.time()):
            return
        series = self._series.get(event) or _Series(event)
        series.count += 1
        series.last, series.seen_at = datetime.now(UTC), self._loop.time()
        if series.count <= 2 and self._offer(series):
            self._series[series.event] = series

    async def run(self) -> None:
        async with running(*(self._send_queued() for _ in range(SENDERS))):
            while True:
                await asyncio.sleep(60)
                self._refresh()

    async def flush(self) -> None:
        """Once `run` has been cancelled, sends all that the server has not heard of."""
        for series in self._series.values():
            if series.count > series.sent_count:
                self._offer(series)
        async with running(self.run()):
            await self._unsent.join()

    def _offer(self, series: _Series) -> bool:
        with suppress(asyncio.QueueFull):
            self._unsent.put_nowait(series)
            return True
        log.debug("Dropping an Event: too many are waiting", reason=series.event.reason)
        return False

    def _refresh(self) -> None:
        now = self._loop.time()
        for series in list(self._series.values()):
            is_over = now - series.seen_at > IDLE_SECONDS
            if is_over:
                del self._series[series.event]
            is_due = is_over or now - series.sent_at > REFRESH_SECONDS
            # One that was never sent is still in the queue.
            if is_due and series.count > series.sent_count > 0:
                self._offer(series)

    async def _send_queued(self) -> None:
        while True:
            series = await self._unsent.get()
            try:
                async with series.sending:
                    if series.count > series.sent_count:
                        await self._deliver(series)
            finally:
                self._unsent.task_done()

    async def _deliver(self, series: _Series) -> None:
        count = series.count
        try:
            await self._send_patiently(series.manifest())
        except KubeError as error:
            if not _is_harmless(error):
                log.error("Cannot record an Event", reason=series.event.reason, error=str(error))
        series.sent_count, series.sent_at = count, self._loop.time()

    async def _send_patiently(self, manifest: Manifest) -> None:
        for _ in range(TRIES - 1):
            with suppress(Unreachable):
                return await self._send(manifest)
            await asyncio.sleep(RETRY_SECONDS * random.uniform(0.75, 1.25))
        return await self._send(manifest)

    async def _send(self, manifest: Manifest) -> None:
        if "series" in manifest:
            with suppress(NotFound):  # It has expired, or was repeated before it could be sent.
                await self._client.patch(EVENTS, key_of(manifest), {"series": manifest["series"]})
                return
        await self._client.create(EVENTS, manifest)


def _is_harmless(error: KubeError) -> bool:
    """Whether an earlier try got through, or the namespace is being deleted."""
    return isinstance(error, AlreadyExists | NotFound) or blames_namespace_deletion(str(error))


@dataclass(frozen=True, slots=True)
class Recorder:
    """Events about the objects of one kind. Each is also a line in the log."""

    broadcaster: Broadcaster
    resource: Resource

    def normal(self, about: Object, reason: str, action: str, note: str) -> None:
        self._record(about, "Normal", reason, action, note)

    def warning(self, about: Object, reason: str, action: str, note: str) -> None:
        self._record(about, "Warning", reason, action, note)

    def _record(self, about: Object, type_: str, reason: str, action: str, note: str) -> None:
        if rehearsal := REHEARSAL.get():
            # The Event of a deletion is worth reading, since it gives the reason.
            routine = type_ == "Normal" and action != "Delete"
            rehearsal.writes.append(Write("record", EVENTS.kind, reason, note=note, routine=routine))
            return
        emit = log.debug if blames_namespace_deletion(note) else log.info
        emit(note, logger_name=f"controllers.{self.resource.kind}", reason=reason)
        uid, version = about.meta.uid, about.meta.resource_version
        self.broadcaster.record(Event(self.resource, about.key, uid, version, type_, reason, action, note))
