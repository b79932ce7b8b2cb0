import asyncio
import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from raycontroller.workqueue.backoff import Backoff
from raycontroller.workqueue.queue import LOW, NORMAL, WorkQueue
from tests.unit.workqueue.fake_time import now, run, seeded, settle

KEYS = st.sampled_from("abcd")
ADDS = st.tuples(st.just("add"), KEYS, st.sampled_from([LOW, NORMAL]), st.sampled_from([0, 0, 1.5, 3.5]))
STEPS = st.lists(
    ADDS | st.tuples(st.just("done"), KEYS) | st.sampled_from([("get",), ("tick",)]), min_size=15, max_size=60
)


class Model:
    """The queue's promises, written the slow way."""

    def __init__(self):
        self.priority, self.timers, self.active, self.ready = {}, {}, set(), []

    def add(self, key, priority, after):
        is_new = key not in self.priority
        if is_new or priority > self.priority[key]:
            self.priority[key] = priority
            if key in self.ready:
                self.ready.remove(key)
        if not after:
            self.timers.pop(key, None)
        elif is_new or key in self.timers:
            self.timers[key] = min(now() + after, self.timers.get(key, float("inf")))
        self.advance()

    def advance(self):
        due = sorted((key for key in self.timers if self.timers[key] <= now()), key=self.timers.get)
        self.timers = {key: time for key, time in self.timers.items() if key not in due}
        for key in [*due, *self.priority]:
            if key not in {*self.timers, *self.active, *self.ready}:
                self.ready.append(key)

    def get(self):
        if not self.ready:
            return None
        key = max(self.ready, key=self.priority.get)
        self.ready.remove(key)
        self.active.add(key)
        return key, self.priority.pop(key)


async def poll(queue):
    try:
        return await asyncio.wait_for(queue.get(), 1e-5)
    except TimeoutError:
        return None


@seeded
@given(STEPS)
def test_the_queue_hands_out_what_the_model_does(steps):
    async def play():
        queue, model = WorkQueue("model"), Model()
        drain = [("tick",)] * 4 + [("done", key) for key in "abcd"] + [("get",)] * 5
        for step in steps + drain:
            match step:
                case "add", key, priority, after:
                    queue.add(key, priority=priority, after=after)
                    model.add(key, priority, after)
                case "done", key if key in model.active:
                    queue.done(key)
                    model.active.remove(key)
                case ("get",):
                    assert await poll(queue) == model.get()
                case ("tick",):
                    await asyncio.sleep(1)
            await settle()
            model.advance()

    run(play())


@seeded
@given(st.lists(st.tuples(KEYS, st.integers(0, 3), st.none() | st.integers(0, 2)), min_size=5, max_size=30))
def test_every_add_is_followed_by_a_run_of_its_own_whichever_workers_are_cancelled(steps):
    async def play():
        queue, clock = WorkQueue("workers"), itertools.count()
        added, started, busy, overlaps = {}, {}, set(), []

        async def work():
            while True:
                key, _ = await queue.get()
                overlaps.extend({key} & busy)
                busy.add(key)
                started[key] = next(clock)
                try:
                    await asyncio.sleep(2)
                finally:
                    busy.discard(key)
                    queue.done(key)

        workers = [asyncio.create_task(work()) for _ in range(3)]
        for key, pause, victim in steps:
            added[key] = next(clock)
            queue.add(key)
            if victim is not None:
                workers[victim].cancel()
                workers[victim] = asyncio.create_task(work())
            await asyncio.sleep(pause)
        await asyncio.sleep(60)
        assert overlaps == []
        assert [key for key in added if started.get(key, -1) < added[key]] == []

    run(play())


@pytest.mark.looptime
async def test_closing_wakes_every_worker_and_hands_out_nothing_more():
    queue = WorkQueue("closing")
    waiting = [asyncio.create_task(queue.get()) for _ in range(3)]
    await settle()
    queue.add("a")
    queue.close()
    queue.add("b")
    assert await asyncio.gather(*waiting, queue.get()) == [None] * 4


@pytest.mark.looptime
async def test_metrics_count_ready_keys_and_the_age_of_work():
    def value(name, **labels):
        return REGISTRY.get_sample_value(f"workqueue_{name}", {"name": "m", "controller": "m", **labels})

    queue = WorkQueue("m")
    for key in "aabbc":
        queue.add(key)
    queue.add("d", priority=LOW)
    queue.add("e", after=60)
    for _ in range(2):
        await queue.get()
        await asyncio.sleep(2)
    assert (value("depth", priority="0"), value("depth", priority="-100")) == (1, 1)
    assert (value("adds_total"), value("retries_total")) == (4, 1)
    assert (value("unfinished_work_seconds"), value("longest_running_processor_seconds")) == (6, 4)


def test_backoff_doubles_from_5_ms_to_1000_s_for_each_key_until_it_is_forgotten():
    backoff = Backoff()
    waits = [backoff.fail("a") for _ in range(2000)]
    assert waits[:3] == [0.005, 0.01, 0.02]
    assert set(waits[18:]) == {1000}
    assert backoff.fail("b") == 0.005
    backoff.forget("a")
    assert backoff.fail("a") == 0.005
