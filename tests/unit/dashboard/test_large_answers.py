import asyncio

import pytest
from aiohttp import web

from raycontroller.dashboard import transport
from raycontroller.dashboard.client import Refusal
from tests.fake_ray.dashboard import answer

SIZE = 3 * transport.SMALL_BYTES // 2


async def stall_when_large(request, handler):
    if request.path != "/large":
        return await handler(request)
    response = web.StreamResponse()
    await response.prepare(request)
    await response.write(bytes(SIZE))
    return await asyncio.Future()


async def test_large_answers_share_one_allowance_and_give_it_back(ray, dashboard, monkeypatch):
    monkeypatch.setattr(transport, "MAX_HELD_BYTES", SIZE + 100)
    ray.fault = stall_when_large
    reads = [asyncio.create_task(dashboard.request("GET", "/large")) for _ in range(2)]
    (refused,), (stalled,) = await asyncio.wait(reads, return_when=asyncio.FIRST_COMPLETED)
    assert "too many others" in str(refused.exception())
    assert await dashboard.session() == ray.session

    stalled.cancel()
    await asyncio.wait(reads)
    ray.fault = answer(200, "x" * SIZE)
    assert len(await dashboard.request("GET", "/large")) == SIZE


async def test_of_a_long_refusal_only_the_last_whole_lines_are_kept(ray, dashboard):
    await dashboard.session()
    ray.fault = answer(500, "hunter2" * 100_000 + "\nError: boom")
    with pytest.raises(Refusal) as refusal:
        await dashboard.request("GET", "/api/version")
    assert refusal.value.text == "Error: boom"
