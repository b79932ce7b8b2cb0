import asyncio
import time

from raycontroller.dashboard.polling import Pollers
from raycontroller.kube.objects import Key
from raycontroller.runtime.background import running
from tests.fake_ray.dashboard import hang

OWNER = Key("team", "job")


async def test_a_poller_that_is_ended_just_as_its_request_times_out_asks_no_more(ray, head, dashboard):
    await dashboard.session()
    pollers, asked, arrived = Pollers(lambda _: dashboard, interval=0.01), [], asyncio.Event()

    async def question(dashboard):
        asked.append(asyncio.current_task())
        return await dashboard.request("GET", "/api/version", timeout=0.5)

    async def fault(request, handler):
        arrived.set()
        await hang(request, handler)

    ray.fault = fault
    async with running(pollers.run()):
        await asyncio.sleep(0)
        pollers.follow(OWNER, head, question)
        await arrived.wait()
        asyncio.get_running_loop().call_later(0.5, pollers.retain, OWNER)
        time.sleep(0.55)  # noqa: ASYNC251 - so that both are due in one turn of the loop
        await asyncio.wait(asked, timeout=1)
        assert [task.done() for task in asked] == [True]
