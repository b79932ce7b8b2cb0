import asyncio
import gc
import weakref

import pytest

from raycontroller.cli.event_loop import SWEEP_SECONDS, swept


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.mark.looptime
async def test_a_cycle_is_freed_though_no_threshold_is_reached():
    async def main():
        cycle = weakref.ref(Cycle())
        await asyncio.sleep(SWEEP_SECONDS - 1)
        assert cycle()
        await asyncio.sleep(2)
        assert cycle() is None

    gc.disable()
    try:
        await swept(main())
    finally:
        gc.enable()
