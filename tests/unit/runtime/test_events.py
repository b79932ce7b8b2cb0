import asyncio
from collections import Counter
from contextlib import asynccontextmanager

import pytest
from structlog.testing import CapturingLogger

from raycontroller.kube.client import Client
from raycontroller.kube.errors import AlreadyExists, Forbidden, NotFound, Unreachable
from raycontroller.kube.objects import Object
from raycontroller.kube.resources import CONFIG_MAPS
from raycontroller.runtime import events
from raycontroller.runtime.background import running
from raycontroller.runtime.events import Broadcaster, Recorder
from tests.unit.kube.scripted import config_map

pytestmark = pytest.mark.looptime

MINUTE = 60


class Sink(Client):
    def __init__(self):
        self.events, self.requests, self.failure = {}, [], None
        self.broadcaster = Broadcaster(self)

    async def send(self, request):
        self.requests.append(request.method)
        await asyncio.sleep(0.1)
        if self.failure:
            raise self.failure
        if request.method == "PATCH":
            if (name := request.path.rpartition("/")[2]) not in self.events:
                raise NotFound(404, "absent")
            self.events[name] |= request.body
        elif self.events.setdefault(request.body["metadata"]["name"], request.body) is not request.body:
            raise AlreadyExists(409, "exists")

    def record(self, reason="Made", action="Make", note="made", level="normal", **metadata):
        about = Object.decode(config_map("one", **metadata))
        getattr(Recorder(self.broadcaster, CONFIG_MAPS), level)(about, reason, action, note)

    @property
    def counts(self):
        return [event.get("series", {"count": 1})["count"] for event in self.events.values()]


@asynccontextmanager
async def broadcasting():
    """Not a fixture, which would set its timers by the real clock."""
    sink = Sink()
    async with running(sink.broadcaster.run()):
        yield sink


async def test_a_series_is_sent_at_two_then_each_half_hour_and_when_it_closes():
    async with broadcasting() as sink:
        for minute in range(40):
            sink.record(note=f"at minute {minute}")
            await asyncio.sleep(MINUTE)
        assert sink.requests == ["POST", "PATCH", "PATCH"]
        assert sink.counts[0] in (32, 33)
        await asyncio.sleep(7 * MINUTE)
        sink.record()
        await asyncio.sleep(1)
        assert sink.counts == [40, 1]


@pytest.mark.parametrize(
    "difference",
    [{"reason": "Other"}, {"action": "Other"}, {"level": "warning"}, {"version": 2}, {"uid": "2"}],
)
async def test_events_that_differ_in_more_than_the_note_are_separate(difference):
    async with broadcasting() as sink:
        sink.record()
        sink.record(**difference)
        await asyncio.sleep(1)
        assert sink.counts == [1, 1]


async def test_a_series_whose_event_has_expired_creates_it_again():
    async with broadcasting() as sink:
        sink.record()
        await asyncio.sleep(1)
        sink.events.clear()
        sink.record()
        await asyncio.sleep(1)
        assert sink.counts == [2]


async def test_events_beyond_a_thousand_waiting_are_dropped():
    async with broadcasting() as sink:
        for version in range(1100):
            sink.record(version=version, level="warning")
        await asyncio.sleep(10 * MINUTE)
        assert sink.counts == [1] * 1000


async def test_a_flood_of_one_normal_reason_is_thinned_and_drowns_no_other():
    async with broadcasting() as sink:
        for version in range(300):
            sink.record("Flood", version=version)
        sink.record("Rare")
        await asyncio.sleep(2.05)
        for version in range(300, 600):
            sink.record("Flood", version=version)
        await asyncio.sleep(MINUTE)
        assert Counter(event["reason"] for event in sink.events.values()) == {"Flood": 120, "Rare": 1}


@pytest.mark.parametrize(("failure", "tries"), [(Unreachable("down"), 12), (Forbidden(403, "no"), 1)])
async def test_only_transport_errors_are_retried(failure, tries):
    async with broadcasting() as sink:
        sink.failure = failure
        sink.record()
        await asyncio.sleep(60 * MINUTE)
        assert len(sink.requests) == tries
        sink.failure = None
        sink.record()
        await asyncio.sleep(1)
        assert sink.counts == [1]


@pytest.mark.parametrize(
    ("note", "level"),
    [
        ("exceeded quota", "info"),
        ("unable to create new content in namespace a because it is being terminated", "debug"),
    ],
)
async def test_an_event_is_logged_quietly_if_its_namespace_is_being_deleted(monkeypatch, note, level):
    monkeypatch.setattr(events, "log", log := CapturingLogger())
    Sink().record(note=note, level="warning")
    assert [line.method_name for line in log.calls] == [level]


async def test_a_flush_sends_what_was_queued_interrupted_or_only_counted():
    async with broadcasting() as sink:
        for _ in range(4):
            sink.record("Counted")
            await asyncio.sleep(1)
        sink.record("Interrupted")
        await asyncio.sleep(0.05)
    sink.record("Queued")
    await sink.broadcaster.flush()
    assert sink.counts == [4, 1, 1]
