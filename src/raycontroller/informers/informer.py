"""One resource's store, and the watches that fill it."""

import asyncio
from collections.abc import Sequence

from raycontroller.informers.reflector import Reflector
from raycontroller.informers.store import Store
from raycontroller.kube.client import Client, Scope
from raycontroller.kube.errors import KubeError
from raycontroller.kube.objects import Key, Object
from raycontroller.kube.resources import Resource
from raycontroller.kube.selectors import Selector

RESYNC_SECONDS = 10 * 3600


class Informer[T: Object]:
    def __init__(
        self,
        client: Client,
        resource: Resource,
        model: type[T],
        selector: Selector | None = None,
        namespaces: Sequence[str] = (),
    ) -> None:
        self.resource = resource
        watched: Sequence[str | None] = list(dict.fromkeys(namespaces)) or [None]
        self.store = Store(model, watched)
        self._reflectors = [
            Reflector(client, Scope(resource, each, selector), self.store) for each in watched
        ]
        self._wanted = asyncio.Event()

    def get(self, key: Key) -> T | None:
        return self.store.get(key)

    @property
    def synced(self) -> bool:
        return all(reflector.synced.is_set() for reflector in self._reflectors)

    @property
    def error(self) -> KubeError | None:
        return next((reflector.error for reflector in self._reflectors if reflector.error), None)

    async def sync(self) -> None:
        """Starts watching, on first use, and waits for the list. Raises the cause while there is none."""
        self._wanted.set()
        for reflector in self._reflectors:
            await reflector.attempted.wait()
            if reflector.error and not reflector.synced.is_set():
                raise reflector.error.with_traceback(None)

    async def fill(self) -> None:
        """Like `sync`, but waits through failures."""
        self._wanted.set()
        for reflector in self._reflectors:
            await reflector.synced.wait()

    async def catch_up(self) -> None:
        """Returns once the store holds every change that was made before the call."""
        await asyncio.gather(*(each.catch_up() for each in self._reflectors if each.synced.is_set()))

    async def run(self) -> None:
        await self._wanted.wait()
        async with asyncio.TaskGroup() as tasks:
            for reflector in self._reflectors:
                tasks.create_task(reflector.run())
            while True:
                await asyncio.sleep(RESYNC_SECONDS)
                self.store.resync()
