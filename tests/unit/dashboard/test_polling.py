"""On a clock that skips ahead, with questions that need no server."""

import asyncio
import gc
import weakref
from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from raycontroller.dashboard.polling import Pollers
from raycontroller.dashboard.transport import DashboardError, Head
from raycontroller.kube.objects import Key
from raycontroller.runtime.background import running

pytestmark = pytest.mark.looptime

OWNER = Key("team", "job")
HEAD = Head(Key("team", "head"), "uid", "127.0.0.1", 8265)


class Ray:
    def __init__(self, delay=0):
        self.state, self.delay = "old", delay

    async def ask(self, dashboard):
        state = self.state
        await asyncio.sleep(self.delay)
        if isinstance(state, Exception):
            raise type(state)(*state.args)
        return state

    async def change(self, dashboard):
        await asyncio.sleep(1)
        self.state = "new"


@asynccontextmanager
async def started():
    pollers, woken = Pollers(lambda head: SimpleNamespace(head=head), interval=1), []
    pollers.wake = woken.append
    async with running(pollers.run()):
        await asyncio.sleep(0)
        yield pollers, woken


async def test_the_owner_is_woken_only_when_the_answer_changes():
    ray = Ray()
    async with started() as (pollers, woken):
        pollers.follow(OWNER, HEAD, ray.ask)
        for count, ray.state in enumerate(
            ["old", "new", DashboardError("down"), KeyError("a bug"), "new"], 1
        ):
            await asyncio.sleep(30)
            assert woken == [OWNER] * count


async def test_an_answer_that_was_asked_for_before_a_write_ended_is_discarded():
    ray = Ray(delay=3)
    async with started() as (pollers, _):
        poller = pollers.follow(OWNER, HEAD, ray.ask)
        poller.write("change", ray.change)
        await asyncio.sleep(3.5)
        assert (poller.answer, poller.writing, poller.written) == (None, None, {"change": None})
        await asyncio.sleep(1)
        assert poller.answer == "new"


async def test_another_head_or_another_question_starts_without_an_answer():
    ray = Ray()
    async with started() as (pollers, _):
        pollers.follow(OWNER, HEAD, ray.ask)
        await asyncio.sleep(1)
        assert pollers.follow(OWNER, HEAD, ray.ask).answer == "old"
        assert pollers.follow(OWNER, replace(HEAD, uid="next"), ray.ask).answer is None
        assert pollers.follow(OWNER, HEAD, Ray().ask).answer is None


async def test_no_task_outlives_its_owner():
    ray = Ray(delay=60)
    async with started() as (pollers, _):
        before = asyncio.all_tasks()
        pollers.follow(OWNER, HEAD, ray.ask).write("hang", ray.ask)
        await asyncio.sleep(1)
        pollers.retain(OWNER)
        await asyncio.sleep(1)
        assert asyncio.all_tasks() == before


async def test_a_poller_that_has_ended_is_freed_without_the_cycle_collector():
    ray = Ray()
    async with started() as (pollers, _):
        poller = weakref.ref(pollers.follow(OWNER, HEAD, ray.ask))
        poller().write("change", ray.change)
        await asyncio.sleep(0.5)
        gc.disable()
        try:
            pollers.retain(OWNER)
            await asyncio.sleep(1)
            assert poller() is None
        finally:
            gc.enable()
