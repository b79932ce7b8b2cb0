"""Whatever the order of watch events, relists and answers to our own writes, the cache stays truthful."""

import asyncio
from contextlib import suppress

from hypothesis import example, given, settings
from hypothesis import strategies as st

from raycontroller.informers.collection import Collection
from raycontroller.kube.errors import KubeError
from raycontroller.kube.objects import Key, Object, key_of
from raycontroller.kube.resources import CONFIG_MAPS
from raycontroller.kube.selectors import Selector
from raycontroller.runtime.background import running
from tests.unit.informers.model_server import ModelServer
from tests.unit.workqueue.fake_time import run, seeded

ONE = Key("a", "one")
KEYS = st.sampled_from([ONE, ONE, ONE, Key("a", "two"), Key("b", "one"), Key("c", "one")])
RED, BLUE, GREY = ({"labels": {"colour": colour}} for colour in ("red", "blue", "grey"))
EDITS = st.sampled_from([RED, BLUE, GREY, RED | {"finalizers": ["test/hold"]}])
LATE = st.booleans()
STEPS = st.lists(
    st.one_of(
        st.tuples(st.just("they write"), KEYS, EDITS),
        st.tuples(st.just("they delete"), KEYS),
        st.tuples(st.just("we write"), KEYS, EDITS, LATE),
        st.tuples(st.just("we delete"), KEYS, LATE),
        st.tuples(st.just("we fetch"), KEYS, LATE),
        st.tuples(st.just("release"), st.integers(0, 3), st.integers(1, 4)),
        st.sampled_from([("bookmark",), ("break",), ("compact",), ("relist",)]),
    ),
    min_size=12,
    max_size=40,
)
SETUPS = st.fixed_dictionaries(
    {
        "selector": st.sampled_from([None, Selector("colour", ("red", "blue"))]),
        "namespaces": st.sampled_from([(), ("a", "b"), ("a", "b", "a")]),
        "streaming": st.booleans(),
    }
)
PLAIN = {"selector": None, "namespaces": (), "streaming": True}


class World:
    def __init__(self, selector, namespaces, streaming):
        self.server = ModelServer(selector, streaming=streaming)
        self.namespaces = namespaces
        self.cache = Collection(self.server, CONFIG_MAPS, Object, selector, namespaces)
        self.by_colour = self.cache.store.index(lambda each: each.meta.labels["colour"])
        self.changes = []
        self.cache.store.subscribe(self.changes.append)
        self.told = {}
        """What a handler would know."""
        self.floor = {}
        """The lowest version that each key may still show."""
        self.deleted = set()
        self.writes = []

    async def play(self, steps):
        await self.cache.sync()
        self.server.lagging = True
        for step in steps:
            await self.take(step)
            await self.settle()

    async def take(self, step):
        match step:
            case "they write", key, edit:
                self.server.put(key, **edit)
            case "they delete", key if key in self.server.objects:
                self.server.remove(key)
            case "we write" | "we delete" | "we fetch" as verb, *arguments, late:
                self.server.answers_late = late
                self.writes.append(asyncio.create_task(self.request(verb, *arguments)))
            case "release", position, times:
                for _ in range(times):
                    self.server.release(position)
                    await self.settle()
            case ("bookmark",):
                self.server.bookmark()
            case ("break" | "compact" as how,):
                self.server.break_watches(compact=how == "compact")
            case ("relist",):
                await self.take(("compact",))
                await self.take(("release", 0, len(self.server.held)))

    async def request(self, verb, key, edit=None):
        cached = self.cache.get(key)
        with suppress(KubeError):
            if verb == "we delete" and cached:
                await self.cache.delete(cached)
                self.check()
                self.deleted.add(cached.meta.uid)
            elif verb == "we fetch":
                self.must_show(await self.cache.fetch(key))
            elif verb == "we write" and cached:
                self.must_show(await self.cache.patch(cached, {"metadata": edit}))
            elif verb == "we write":
                self.must_show(await self.cache.create({"metadata": key._asdict() | edit}))

    def must_show(self, written):
        self.check()
        if written is None or written.key.namespace not in (self.namespaces or "abc"):
            return
        version = written.meta.resource_version
        since = [
            new
            for old, new in self.server.history[version - 1 :]
            if (old or new) and key_of(old or new) == written.key
        ]
        if self.server.selected(since[0]):
            self.floor[written.key] = max(version, self.floor.get(written.key, 0))
            assert self.cache.get(written.key) or not all(map(self.server.selected, since))

    async def settle(self):
        await asyncio.sleep(61)  # Past any backoff.
        self.check()

    def check(self):
        while self.changes:
            self.check_change(self.changes.pop(0))
        assert self.told == {each.key: each for each in self.cache.store}
        for each in self.cache.store:
            assert each.meta.resource_version >= self.floor[each.key]
            assert each.deleting or each.meta.uid not in self.deleted or self.has_left(each.meta.uid)
        colours = {each.meta.labels["colour"] for each in self.cache.store}
        assert len(self.by_colour) == len(colours)
        for colour in colours:
            rebuilt = {each.key: each for each in self.cache.store if each.meta.labels["colour"] == colour}
            assert {each.key: each for each in self.by_colour[colour]} == rebuilt

    def check_change(self, change):
        old, new = change.old, change.new
        key = (old or new).key
        assert self.told.pop(key, None) == old
        if new is None:
            self.floor[key] = max(self.floor[key], old.meta.resource_version + 1)
            return
        assert new.meta.resource_version >= self.floor.get(key, 0)
        assert old is None or (old.meta.uid == new.meta.uid and new.deleting >= old.deleting)
        self.told[key], self.floor[key] = new, new.meta.resource_version

    def has_left(self, uid):
        """To a watch, an object that leaves its selector and returns is a new one."""
        versions = [new for _, new in self.server.history if new and new["metadata"]["uid"] == uid]
        return not all(map(self.server.selected, versions))

    async def release_until(self, is_done):
        for _ in range(5000):
            if is_done():
                return
            self.server.release(0)
            await asyncio.sleep(0.03)
        raise AssertionError("it never ends")

    def assert_current(self):
        cached = {each.key: each.meta.resource_version for each in self.cache.store}
        assert cached == self.server.versions(self.namespaces)


@settings(seeded, max_examples=400)
@given(SETUPS, STEPS)
@example(
    PLAIN, [("we write", ONE, RED, True), ("they delete", ONE), *[("release", 1, 1)] * 2, ("release", 0, 1)]
)
@example(PLAIN, [("relist",), ("we write", ONE, RED, False), ("release", 0, 1)])
@example(PLAIN, [("we write", ONE, RED, False), ("we delete", ONE, True), ("they write", ONE, RED)])
def test_the_cache_never_goes_back_and_ends_up_equal_to_the_server(setup, steps):
    async def play():
        world = World(**setup)
        async with running(world.cache.run()):
            await world.play(steps)
            world.server.lagging = False
            await world.take(("release", 0, len(world.server.held)))
            await asyncio.gather(*world.writes)
            world.assert_current()
            live = world.server.objects
            assert all(
                each.deleting == ("deletionTimestamp" in live[each.key]["metadata"])
                for each in world.cache.store
            )

    run(play())


@settings(seeded, max_examples=150)
@given(SETUPS, STEPS)
def test_a_cache_that_has_caught_up_equals_the_server(setup, steps):
    async def play():
        world = World(**setup)

        async def catch_up():
            await world.cache.catch_up()
            world.assert_current()

        async with running(world.cache.run()):
            await world.play([step for step in steps if not step[0].startswith("we ")])
            async with running(catch_up()) as (catching_up,):
                await world.release_until(catching_up.done)

    run(play())
