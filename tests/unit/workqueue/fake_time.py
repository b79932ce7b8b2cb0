"""Event loops whose clock jumps to the next timer."""

import asyncio

import looptime
from hypothesis import settings

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=250)


def run(coroutine):
    """For property tests, where each example needs a loop of its own."""
    with asyncio.Runner(loop_factory=lambda: looptime.new_event_loop(noop_cycles=0)) as runner:
        return runner.run(coroutine)


def now():
    return asyncio.get_running_loop().time()


async def settle():
    """Returns once everything else is waiting, for the clock moves only then."""
    await asyncio.sleep(1e-5)
