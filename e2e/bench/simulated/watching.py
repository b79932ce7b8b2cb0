"""Ways to wait: for any condition, for a kind's events, and for the status that a workload wants."""

import asyncio
import time
from collections.abc import Callable, Iterable

from raycontroller.kube.client import Client, Scope
from raycontroller.kube.errors import api_error
from raycontroller.kube.objects import Key, Manifest, key_of
from raycontroller.kube.resources import Resource

METADATA_ONLY = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"


async def until(is_so: Callable[[], object]) -> None:
    while not is_so():  # noqa: ASYNC110 - far simpler than an event for each condition
        await asyncio.sleep(0.01)


async def follow(
    client: Client, scope: Scope, handle: Callable[[str, Manifest], None], **options: str
) -> None:
    """Hands over every event, for ever."""
    version = "0"
    while True:
        query = {"watch": "true", "resourceVersion": version}
        async with client.stream(scope.request(query, timeout=3600, **options)) as events:
            async for event in events:
                if event["type"] == "ERROR":
                    raise api_error(event["object"])
                version = event["object"]["metadata"]["resourceVersion"]
                handle(event["type"], event["object"])


class Statuses:
    def __init__(self, client: Client, resource: Resource) -> None:
        self.latest: dict[Key, Manifest] = {}
        self._client, self._resource = client, resource
        self._listeners: list[Callable[[Key], None]] = []

    async def run(self) -> None:
        await follow(self._client, Scope(self._resource), self._handle)

    async def reach(self, keys: Iterable[Key], wanted: Callable[[Manifest], object]) -> dict[Key, float]:
        """When the status of each was first seen to be as wanted."""
        waiting, moments, done = set(keys), {}, asyncio.Event()

        def check(key: Key) -> None:
            if key in waiting and wanted(self.latest.get(key, {})):
                waiting.remove(key)
                moments[key] = time.monotonic()
            if not waiting:
                done.set()

        self._listeners.append(check)
        for key in list(waiting):
            check(key)
        await done.wait()
        self._listeners.remove(check)
        return moments

    def _handle(self, event: str, manifest: Manifest) -> None:
        self.latest[key := key_of(manifest)] = manifest.get("status", {})
        for listener in self._listeners:
            listener(key)
