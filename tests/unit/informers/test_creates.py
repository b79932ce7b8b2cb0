"""Creates whose outcome we do not learn."""

import asyncio
from contextlib import nullcontext, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raycontroller.informers.collection import BATCH_IN_FLIGHT, Collection
from raycontroller.kube.errors import AlreadyExists, ApiError, Conflict, Forbidden, Unreachable
from raycontroller.kube.objects import Key, Object
from raycontroller.kube.resources import CONFIG_MAPS
from raycontroller.runtime.background import running
from tests.unit.informers.model_server import ModelServer
from tests.unit.workqueue.fake_time import run, seeded

WORKER = {"metadata": {"namespace": "a", "generateName": "worker-"}}
FATES = ["fine", "refused", "never arrives", "reply lost", "timed out", "cancelled", "retry refused"]


class FaultyServer(ModelServer):
    """Each create meets the next fate, and one that goes astray takes effect after that fate's delay."""

    def __init__(self, fates):
        super().__init__()
        self.fates, self.creates = list(fates), 0

    async def send(self, request):
        self.creates += request.method == "POST"
        fate, delay = self.fates.pop(0) if request.method == "POST" and self.fates else ("fine", 0)
        if fate == "fine":
            try:
                return self.apply(request)
            finally:
                await asyncio.sleep(1)
        if fate not in ("refused", "never arrives"):
            asyncio.get_running_loop().call_later(delay, self.land, request)
        await asyncio.sleep(1000 if fate == "cancelled" else 1)
        if fate == "timed out":
            raise ApiError(504, fate)
        raise Forbidden(403, fate) if "refused" in fate else Unreachable(fate)

    def land(self, request):
        with suppress(AlreadyExists):
            self.apply(request)


@seeded
@given(
    st.lists(st.tuples(st.sampled_from(FATES), st.sampled_from([0, 1.5, 2.5, 3.5, 8, 40])), max_size=10),
    st.integers(1, 4),
    st.booleans(),
)
def test_a_lost_reply_never_gives_two_objects(fates, wanted, watch_stalls):
    async def play():
        server = FaultyServer(fates)
        cache = Collection(server, CONFIG_MAPS, Object)
        async with running(cache.run()):
            await cache.sync()
            server.lagging = watch_stalls
            for _ in range(30):
                with suppress(TimeoutError):
                    async with asyncio.timeout(20):
                        await cache.create_all([WORKER] * (wanted - len(list(cache.store))))
            await asyncio.sleep(100)
        assert len(server.objects) == len(list(cache.store)) == wanted

    run(play())


@pytest.mark.looptime
async def test_a_batch_stops_at_its_first_failure_and_keeps_what_was_done():
    server = FaultyServer([("refused", 0)])
    batch = await Collection(server, CONFIG_MAPS, Object).create_all([WORKER] * 500)
    assert isinstance(batch.error, Forbidden)
    assert server.creates < 2 * BATCH_IN_FLIGHT
    assert {each.key for each in batch.done} == set(server.objects)


@pytest.mark.looptime
async def test_an_error_that_is_not_the_servers_leaves_a_batch_as_it_is():
    unaddressable = {"metadata": {"namespace": "", "name": "one"}}
    with pytest.raises(ValueError, match="not a valid"):
        await Collection(FaultyServer([]), CONFIG_MAPS, Object).create_all([WORKER, unaddressable])


@pytest.mark.looptime
@pytest.mark.parametrize(("fate", "has_happened"), [("reply lost", True), ("never arrives", False)])
async def test_an_owner_learns_of_a_child_that_no_watch_has_shown_yet(fate, has_happened):
    cache = Collection(FaultyServer([(fate, 0)]), CONFIG_MAPS, Object)
    child = {"metadata": WORKER["metadata"] | {"ownerReferences": [{"name": "owner"}]}}
    creating = asyncio.create_task(cache.create_all([child]))
    await asyncio.sleep(0.5)
    await cache.confirm_none_is_coming(Key("a", "another"))
    with pytest.raises(Conflict, match="is being created"):
        await cache.confirm_none_is_coming(Key("a", "owner"))

    await creating
    with pytest.raises(Conflict, match="did create") if has_happened else nullcontext():
        await cache.confirm_none_is_coming(Key("a", "owner"))
    assert len(list(cache.store)) == has_happened
    await cache.confirm_none_is_coming(Key("a", "owner"))
