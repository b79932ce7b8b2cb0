import asyncio
import itertools
import uuid
from collections import Counter

import pytest
from prometheus_client import REGISTRY
from structlog.contextvars import get_contextvars

from raycontroller.informers.collection import Collection
from raycontroller.kube.errors import Conflict, Forbidden
from raycontroller.kube.objects import Key, Object
from raycontroller.kube.resources import CONFIG_MAPS
from raycontroller.runtime.background import running
from raycontroller.runtime.controller import PASS_TIMEOUT, Controller
from raycontroller.runtime.reconcile import Result, RetryError, TerminalError
from raycontroller.runtime.watches import Watch, itself
from tests.unit.informers.model_server import ModelServer
from tests.unit.workqueue.fake_time import now

pytestmark = pytest.mark.looptime

KEY = Key("a", "one")
FAIL = Forbidden(403, "no")
DOOMED = "unable to create new content in namespace a because it is being terminated"
HANG = object()
HOUR = 3600
"""How long after a pass an event comes, if no other pass does."""


async def play(*outcomes):
    """Runs one pass for each outcome. Returns the wait that followed each, and the controller's name."""
    script, starts = [*outcomes, Result()], []

    async def reconcile(_):
        starts.append(now())
        controller.queue.add(KEY, after=HOUR)
        outcome = script.pop(0)
        if not script:
            controller.queue.close()
        if outcome is HANG:
            await asyncio.sleep(HOUR)
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    controller = Controller(uuid.uuid4().hex, reconcile, [], workers=1)
    controller.queue.add(KEY)
    await controller.run()
    return [round(later - earlier, 3) for earlier, later in itertools.pairwise(starts)], controller.name


@pytest.mark.parametrize(
    ("outcome", "wait", "next_backoff", "counted"),
    [
        (Result(), HOUR, 0.005, "success"),
        (Result(7), 7, 0.005, "requeue_after"),
        (Result(0), 0, 0.005, "requeue_after"),
        (Conflict(409, "stale"), 0.02, 0.04, "requeue"),
        (FAIL, 0.02, 0.04, "error"),
        (RetryError("soon", within=0.001), 0.001, 0.02, "error"),
        (RetryError("later", within=9), 0.02, 0.04, "error"),
        (Forbidden(403, DOOMED), 0.02, 0.04, "requeue"),
        (RetryError(f"Cannot create the head: {DOOMED}", within=0.001), 0.001, 0.02, "requeue"),
        (TerminalError("edit it"), HOUR, 0.02, "error terminal_reconcile_errors"),
        (KeyError("bug"), 0.02, 0.04, "error reconcile_panics"),
        (TimeoutError(), 0.02, 0.04, "error reconcile_panics"),
        (asyncio.CancelledError(), 0.02, 0.04, "error reconcile_panics"),
        (None, 0.02, 0.04, "error reconcile_panics"),
        (HANG, PASS_TIMEOUT + 0.02, 0.04, "error reconcile_timeouts"),
    ],
)
async def test_an_outcome_decides_the_next_pass_and_the_failure_count(outcome, wait, next_backoff, counted):
    waits, name = await play(FAIL, FAIL, outcome, FAIL)
    assert waits == [0.005, 0.01, wait, next_backoff]

    expected = Counter(["error"] * 3 + ["success", *counted.split()])
    expected["reconcile_errors"] = expected["error"]
    assert expected == {
        sample.labels.get("result", family.name.removeprefix("controller_runtime_")): sample.value
        for family in REGISTRY.collect()
        if family.type == "counter" and family.name.startswith("controller_runtime_")
        for sample in family.samples
        if sample.labels.get("controller") == name and sample.value
    }


async def test_a_long_run_of_timely_retries_does_not_put_off_the_pass_after_a_conflict():
    waits, _ = await play(*[RetryError("full", within=15)] * 50, Conflict(409, "stale"))
    assert waits[-2:] == [15, 20.48]


async def test_workers_are_a_fixed_number_and_cancellation_ends_them():
    passes = []

    async def reconcile(_):
        passes.append(get_contextvars())
        await asyncio.sleep(HOUR)

    controller = Controller("Thing", reconcile, [], workers=3)
    for name in "abcde":
        controller.queue.add(Key("here", name))
    async with running(controller.run()):
        await asyncio.sleep(1)
    assert [each["Thing"] for each in passes] == [{"name": name, "namespace": "here"} for name in "abc"]
    assert len({uuid.UUID(each["reconcileID"]) for each in passes}) == 3


async def test_passes_that_never_await_leave_room_for_other_tasks():
    passes = itertools.count()

    async def reconcile(_):
        return Result(0 if next(passes) < 1000 else None)

    controller = Controller("Thing", reconcile, [], workers=1)
    controller.queue.add(KEY)
    async with running(controller.run()):
        for _ in range(5):
            await asyncio.sleep(0)
    assert 0 < next(passes) < 10


async def test_a_change_overtakes_the_first_list_and_its_requeues():
    server, order = ModelServer(), []
    cache = Collection(server, CONFIG_MAPS, Object)

    async def reconcile(key):
        order.append(key.name)
        return Result(0 if order.count(key.name) == 1 else None)

    controller = Controller("Thing", reconcile, [itself(cache)], workers=1)
    for name in "ab":
        server.put(Key("a", name))
    async with running(cache.run()):
        await cache.sync()
        await cache.create({"metadata": {"namespace": "a", "name": "c"}})
        async with running(controller.run()):
            await asyncio.sleep(1)
    assert "".join(order) == "ccabab"


async def test_changes_gather_for_as_long_as_the_watch_says_and_count_as_no_retry():
    cache, starts = Collection(ModelServer(), CONFIG_MAPS, Object), []

    async def reconcile(_):
        starts.append(round(now() - began))
        return Result()

    watch = Watch(cache, lambda _: [KEY], after=lambda _: 100)
    controller = Controller(uuid.uuid4().hex, reconcile, [watch], workers=1)
    async with running(cache.run(), controller.run()):
        await cache.sync()
        began = now()
        for name in "abc":
            await cache.create({"metadata": {"namespace": "a", "name": name}})
        await asyncio.sleep(HOUR)
    assert starts == [100]
    by_name = {"name": controller.name, "controller": controller.name}
    assert REGISTRY.get_sample_value("workqueue_retries_total", by_name) == 0
