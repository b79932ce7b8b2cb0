"""Keeps a store equal to one scope on the server: list, then watch, and never give up."""

import asyncio
import random
from contextlib import suppress

import structlog

from raycontroller.informers.store import Store
from raycontroller.kube.client import Client, Scope
from raycontroller.kube.errors import ApiError, Expired, KubeError, Unreachable, api_error
from raycontroller.kube.objects import Key, Manifest, Object, key_of, resource_version
from raycontroller.workqueue.backoff import doubling

log = structlog.get_logger(logger_name="informer")

FIRST_BACKOFF = 0.8
MAX_BACKOFF = 30.0
BACKOFF_RESET = 120.0
# 422 comes from a server without streaming lists, and 500 from one whose etcd is too old for them.
_STREAMING_REFUSED = (400, 422, 500)
_PASSING_REFUSALS = 3
"""This many answers with Retry-After are no error: a server gives them while it starts a kind's cache."""


class Reflector[T: Object]:
    def __init__(self, client: Client, scope: Scope, store: Store[T]) -> None:
        self.synced = asyncio.Event()
        self.error: KubeError | None = None
        """Why the store is not being kept up to date right now."""
        self.attempted = asyncio.Event()
        """Set once the first list has succeeded or failed."""
        self._client, self._scope, self._store = client, scope, store
        self._loop = asyncio.get_running_loop()
        self._must_list = True
        self._can_stream = True
        self._failures = 0
        self._failed_at = 0.0
        self._round: asyncio.Timeout | None = None
        """Spans one list, watch and backoff. It has no deadline until `_reconnect` cuts it short."""

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):  # From `_reconnect`.
                async with asyncio.timeout(None) as self._round:
                    try:
                        await self._list_and_watch()
                    except KubeError as error:
                        await self._back_off(error)

    async def catch_up(self) -> None:
        """Compares the store with a list of metadata, which costs far less than listing again."""
        namespace = self._scope.namespace
        live, newest, listed_at = await self._census()

        # The watch may never reach the list's own version, which moves with writes to any resource.
        def is_behind() -> bool:
            cached = filter(None, map(self._store.get, self._store.keys(namespace)))
            return self._store.version(namespace) < newest or any(
                each.meta.uid not in live and each.meta.resource_version <= listed_at for each in cached
            )

        patience, waiting_since = 0.5, self._loop.time()
        while is_behind():
            if self._loop.time() - waiting_since > patience:
                self._reconnect()
                patience *= 3
            await asyncio.sleep(0.02)

    async def _census(self) -> tuple[set[str], int, int]:
        """The UIDs that exist now, the newest version among them, and the version of the list."""
        while True:
            versions: dict[str, int] = {}
            try:
                async for page in self._client.pages(self._scope, metadata_only=True):
                    versions |= {item["metadata"]["uid"]: resource_version(item) for item in page["items"]}
                return set(versions), max(versions.values(), default=0), resource_version(page)
            except KubeError as error:
                log.error("Cannot list; retrying", resource=str(self._scope.resource), error=str(error))
                await asyncio.sleep(FIRST_BACKOFF)

    def _reconnect(self) -> None:
        """Ends a watch that has stalled, or the wait after one that failed."""
        is_listing = self._must_list and self.error is None
        if self._round and not self._round.expired() and not is_listing:
            self._round.reschedule(self._loop.time())

    async def _list_and_watch(self) -> None:
        if self._must_list:
            self._store.begin_list(self._scope.namespace)
            self._store.replace(self._scope.namespace, *await self._list())
            self._must_list = False
            self.synced.set()
            self.attempted.set()
        await self._watch()

    async def _list(self) -> tuple[dict[Key, T], int]:
        if self._can_stream:
            try:
                return await self._list_by_stream()
            except ApiError as error:
                if error.code not in _STREAMING_REFUSED:
                    raise
                self._can_stream = False
        listed: dict[Key, T] = {}
        async for page in self._client.pages(self._scope):
            version = resource_version(page)
            # Emptied as we go, so that two raw pages are never in memory at once.
            for manifest in page.pop("items"):
                self._collect(listed, manifest)
        return listed, version

    async def _list_by_stream(self) -> tuple[dict[Key, T], int]:
        listed: dict[Key, T] = {}
        async with self._client.watch(self._scope, since=None) as events:
            async for event in events:
                manifest = _checked(event)
                if event["type"] == "DELETED":
                    listed.pop(key_of(manifest), None)
                elif event["type"] != "BOOKMARK":
                    self._collect(listed, manifest)
                elif manifest["metadata"].get("annotations", {}).get("k8s.io/initial-events-end"):
                    return listed, resource_version(manifest)
        raise Unreachable("the list ended early")

    def _collect(self, listed: dict[Key, T], manifest: Manifest) -> None:
        if decoded := self._store.decode(manifest):
            listed[key_of(manifest)] = decoded

    async def _watch(self) -> None:
        namespace = self._scope.namespace
        started, since = self._loop.time(), self._store.version(namespace)
        async with self._client.watch(self._scope, since) as events:
            if self.error:
                log.info("Watching again", resource=str(self._scope.resource))
                self.error = None
            async for event in events:
                self._store.observe(namespace, event["type"], _checked(event))
        if self._store.version(namespace) == since and self._loop.time() - started < 1:
            raise Unreachable("the watch ended at once")

    async def _back_off(self, error: KubeError) -> None:
        if isinstance(error, Expired):
            self._must_list = True
        elif error.retry_after is None or self._failures >= _PASSING_REFUSALS:
            # Whoever waits for the first list reports why it failed.
            if self.synced.is_set() and self.error is None:
                log.error("Cannot watch; retrying", resource=str(self._scope.resource), error=str(error))
            self.error = error
            self.attempted.set()
        if self._loop.time() - self._failed_at > BACKOFF_RESET:
            self._failures = 0
        self._failed_at = self._loop.time()
        self._failures += 1
        await asyncio.sleep(doubling(FIRST_BACKOFF, MAX_BACKOFF, self._failures - 1) * random.uniform(1, 2))


def _checked(event: Manifest) -> Manifest:
    manifest: Manifest = event["object"]
    if event["type"] == "ERROR":
        raise api_error(manifest)
    return manifest
