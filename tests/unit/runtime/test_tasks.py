import asyncio

import pytest

from raycontroller.runtime.tasks import together


@pytest.mark.parametrize(("at_once", "most"), [(None, 5), (2, 2)])
async def test_every_step_runs_within_the_limit_and_then_the_first_error_is_raised(at_once, most):
    running, seen = set(), []

    async def step(number):
        running.add(number)
        await asyncio.sleep(0)
        seen.append(len(running))
        running.remove(number)
        raise ValueError(number)

    with pytest.raises(ValueError, match="0"):
        await together(map(step, range(5)), at_once=at_once)
    assert (len(seen), max(seen)) == (5, most)
