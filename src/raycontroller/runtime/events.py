"""Records Events in the background. Recording never blocks or fails a pass.

Repeats form a series, as in client-go: the second occurrence is patched in at once, and later ones when the
series is refreshed or closed. The note is not part of what makes two Events the same.
"""

import asyncio
import random
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import structlog

from raycontroller.kube.client import Client
from raycontroller.kube.errors import AlreadyExists, KubeError, NotFound, Unreachable
from raycontroller.kube.objects import Key, Manifest, Object, format_time
from raycontroller.kube.resources import EVENTS, Resource

log = structlog.get_logger(logger_name="events")

QUEUE_SIZE = 1000
SENDERS = 4
TRIES = 12
RETRY_SECONDS = 10.0
IDLE_SECONDS = 6 * 60
REFRESH_SECONDS = 30 * 60
_MAX_NOTE_BYTES = 1024


@dataclass(frozen=True, slots=True)
class _Subject:
    resource: Resource
    key: Key
    uid: str
    version: int
    type: str
    reason: str
    action: str


@dataclass(slots=True)
class _Series:
    subject: _Subject
    note: str
    first: int = field(default_factory=time.time_ns)
    last: datetime = field(default_factory=lambda: datetime.now(UTC))
    count: int = 1
    sent_count: int = 0
    seen_at: float = 0.0
    sent_at: float = 0.0
    sending: asyncio.Lock = field(default_factory=asyncio.Lock)


class Broadcaster:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._host = socket.gethostname()
        self._loop = asyncio.get_running_loop()
        self._series: dict[_Subject, _Series] = {}
        self._unsent: asyncio.Queue[_Series] = asyncio.Queue(QUEUE_SIZE)

    def record(self, subject: _Subject, note: str) -> None:
        if series := self._series.get(subject):
            series.count += 1
            series.last = datetime.now(UTC)
        else:
            note = note.encode()[:_MAX_NOTE_BYTES].decode(errors="ignore")
            series = _Series(subject, note)
        series.seen_at = self._loop.time()
        if series.count <= 2 and self._offer(series):
            self._series[subject] = series

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(SENDERS):
                tasks.create_task(self._send_queued())
            while True:
                await asyncio.sleep(60)
                self._refresh()

    async def flush(self) -> None:
        await self._unsent.join()

    def _offer(self, series: _Series) -> bool:
        with suppress(asyncio.QueueFull):
            self._unsent.put_nowait(series)
            return True
        log.debug("Dropping an Event: too many are waiting", reason=series.subject.reason)
        return False

    def _refresh(self) -> None:
        now = self._loop.time()
        for series in list(self._series.values()):
            is_over = now - series.seen_at > IDLE_SECONDS
            if is_over:
                del self._series[series.subject]
            if series.count > series.sent_count and (is_over or now - series.sent_at > REFRESH_SECONDS):
                self._offer(series)

    async def _send_queued(self) -> None:
        while True:
            series = await self._unsent.get()
            try:
                async with series.sending:
                    await self._send_patiently(series)
            except KubeError as error:
                log.error("Cannot record an Event", reason=series.subject.reason, error=str(error))
            finally:
                self._unsent.task_done()

    async def _send_patiently(self, series: _Series) -> None:
        for _ in range(TRIES - 1):
            with suppress(Unreachable):
                return await self._send(series)
            await asyncio.sleep(RETRY_SECONDS * random.uniform(0.75, 1.25))
        return await self._send(series)

    async def _send(self, series: _Series) -> None:
        count, event = series.count, self._event(series)
        if count == series.sent_count:
            return
        if not (series.sent_count and await self._extend(event)):
            try:
                await self._client.create(EVENTS, event)
            except KubeError as error:
                if not _is_harmless(error):
                    raise
        series.sent_count, series.sent_at = count, self._loop.time()

    async def _extend(self, event: Manifest) -> bool:
        try:
            await self._client.patch(EVENTS, Key(**event["metadata"]), {"series": event["series"]})
        except NotFound:  # Events expire.
            return False
        return True

    def _event(self, series: _Series) -> Manifest:
        subject = series.subject
        reporter = f"{subject.resource.kind.lower()}-controller"
        event: Manifest = {
            "metadata": {
                "namespace": subject.key.namespace,
                "name": f"{subject.key.name[:230]}.{series.first:x}",
            },
            "eventTime": format_time(datetime.fromtimestamp(series.first / 1e9, UTC), micro=True),
            "reportingController": reporter,
            "reportingInstance": f"{reporter}-{self._host}",
            "type": subject.type,
            "reason": subject.reason,
            "action": subject.action,
            "note": series.note,
            "regarding": {
                "apiVersion": subject.resource.api_version,
                "kind": subject.resource.kind,
                "namespace": subject.key.namespace,
                "name": subject.key.name,
                "uid": subject.uid,
                "resourceVersion": str(subject.version),
            },
        }
        if series.count > 1:
            event["series"] = {
                "count": series.count,
                "lastObservedTime": format_time(series.last, micro=True),
            }
        return event


def _is_harmless(error: KubeError) -> bool:
    """Whether an earlier try got through, or the namespace is being deleted."""
    return isinstance(error, AlreadyExists | NotFound) or "being terminated" in str(error)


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
        log.info(note, logger_name=f"controllers.{self.resource.kind}", reason=reason)
        meta = about.meta
        subject = _Subject(self.resource, about.key, meta.uid, meta.resource_version, type_, reason, action)
        self.broadcaster.record(subject, note)
