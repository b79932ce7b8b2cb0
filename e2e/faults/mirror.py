"""Every version of every object, by namespace.

It does not use the operator's informers, since they are among the things that it judges.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from raycontroller.kube.client import Client, Scope
from raycontroller.kube.errors import Expired, KubeError, api_error
from raycontroller.kube.objects import Manifest, key_of, resource_version
from raycontroller.kube.resources import Resource
from tests.integration.reconcilers.world import name_of

_RETRY_SECONDS = 0.2


def uid_of(manifest: Manifest) -> str:
    return manifest["metadata"]["uid"]


def owner_of(manifest: Manifest) -> str | None:
    return next((each["uid"] for each in manifest["metadata"].get("ownerReferences", ())), None)


def is_deleting(manifest: Manifest) -> bool:
    return "deletionTimestamp" in manifest["metadata"]


class Event(NamedTuple):
    revision: int
    """All kinds are in one etcd, so this orders the events of different watches too."""
    manifest: Manifest
    is_gone: bool = False


class History:
    """Of one namespace."""

    def __init__(self, step: str) -> None:
        self.step = step
        self.events: list[Event] = []
        self.objects: dict[str, Manifest] = {}
        """Those that exist now, by UID."""
        self.created_in: dict[str, str] = {}
        """The step in which each appeared."""
        self.age = 0.0
        """In seconds. It stands still while the operator or the API server is busy."""
        self.stirred_at = 0.0

    def stir(self) -> None:
        """Notes that something has happened."""
        self.stirred_at = self.age

    @property
    def quiet_for(self) -> float:
        return self.age - self.stirred_at

    @property
    def is_collected(self) -> bool:
        """Whether all that is going has gone."""
        return not any(
            is_deleting(each) or owner_of(each) not in (None, *self.objects) for each in self.objects.values()
        )

    def of(self, resource: Resource) -> list[Manifest]:
        return [each for each in self.objects.values() if each["kind"] == resource.kind]

    def find(self, resource: Resource, name: str) -> Manifest | None:
        return next((each for each in self.of(resource) if name_of(each) == name), None)

    def add(self, event: Event) -> None:
        uid = uid_of(event.manifest)
        event.manifest["metadata"].pop("managedFields", None)
        self.events.append(event)
        self.created_in.setdefault(uid, self.step)
        self.objects[uid] = event.manifest
        if event.is_gone:
            del self.objects[uid]
        self.stir()


class Mirror:
    """One watch for each kind serves all runs."""

    def __init__(self, client: Client, kinds: Sequence[Resource]) -> None:
        self.histories: dict[str, History] = {}
        """By namespace. Others are ignored."""
        self.revision = 0
        """The newest that it has seen."""
        self.gaps: list[range] = []
        """Revisions whose order is unknown, since a restarted API server cannot replay them."""
        self.unlisted = set(kinds)
        self._client, self._kinds = client, kinds

    async def run(self) -> None:
        await asyncio.gather(*map(self._follow, self._kinds))

    async def _follow(self, resource: Resource) -> None:
        version = lost_at = None
        while True:
            with suppress(KubeError):
                try:
                    if version is None:
                        version = await self._list(resource)
                        self.gaps.append(range(lost_at or version, version))
                    async with self._client.watch(Scope(resource), version) as events:
                        async for event in events:
                            version, lost_at = self._receive(event), None
                except Expired:
                    version = None
            lost_at = lost_at or self.revision
            await asyncio.sleep(_RETRY_SECONDS)

    def _receive(self, event: Manifest) -> int:
        manifest = event["object"]
        if event["type"] == "ERROR":
            raise api_error(manifest)
        version = resource_version(manifest)
        if event["type"] != "BOOKMARK":
            self._add(Event(version, manifest, event["type"] == "DELETED"))
        return version

    async def _list(self, resource: Resource) -> int:
        pages = [page async for page in self._client.pages(Scope(resource))]
        listed = {uid_of(item): item for page in pages for item in page["items"]}
        version = resource_version(pages[-1])
        for history in self.histories.values():
            for known in history.of(resource):
                if uid_of(known) not in listed:
                    history.add(Event(version - 1, known, is_gone=True))
        for item in listed.values():
            self._add(Event(resource_version(item), item))
        self.unlisted.discard(resource)
        return version

    def _add(self, event: Event) -> None:
        self.revision = max(self.revision, event.revision)
        history = self.histories.get(key_of(event.manifest).namespace)
        # That is the namespace's own account.
        if history and name_of(event.manifest) != "default":
            history.add(event)
