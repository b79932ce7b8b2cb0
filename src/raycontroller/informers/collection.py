"""An informer that also writes, and shows each write in its store at once."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from raycontroller.informers.informer import Informer
from raycontroller.informers.names import Names, Prefix, prefix_of
from raycontroller.informers.store import Change
from raycontroller.kube.client import Client
from raycontroller.kube.errors import AlreadyExists, Conflict, KubeError, NotFound
from raycontroller.kube.objects import Key, Manifest, Object, Reported, format_time
from raycontroller.kube.resources import Resource
from raycontroller.kube.selectors import Selector

BATCH_IN_FLIGHT = 12
"""Enough to keep an API server busy. More would only queue there, ahead of other objects' writes."""


@dataclass(slots=True)
class Batch[T: Object]:
    """How far a batch of writes came. It stops at the first failure."""

    done: list[T] = field(default_factory=list)
    error: KubeError | None = None


class Collection[T: Object](Informer[T]):
    def __init__(
        self,
        client: Client,
        resource: Resource,
        model: type[T],
        selector: Selector | None = None,
        namespaces: Sequence[str] = (),
    ) -> None:
        super().__init__(client, resource, model, selector, namespaces)
        self._client, self._model, self._selector = client, model, selector
        self._names = Names(is_taken=lambda key: self.get(key) is not None)
        self._altered: dict[Key, tuple[Manifest, Manifest]] = {}
        """The last status that we sent and what the server kept of it, where the two differ."""
        self._creating_for: Counter[Key | None] = Counter()
        self.store.subscribe(self._forget_deleted)

    async def fetch(self, key: Key) -> T | None:
        """Asks the server, which also knows objects that are outside the selector or still on their way."""
        manifest = await self._client.find(self.resource, key)
        return None if manifest is None else self._record(manifest)

    async def create(self, manifest: Manifest) -> T:
        batch = await self.create_all([manifest])
        if batch.error:
            raise batch.error
        return batch.done[0]

    async def create_all(self, manifests: Sequence[Manifest]) -> Batch[T]:
        prefixes = set(filter(None, map(prefix_of, manifests)))
        owners = Counter(prefix.owner for prefix in prefixes)
        self._creating_for += owners
        try:
            for prefix in prefixes:
                await self._resolve_doubts(prefix)
        except KubeError as error:
            return Batch(error=error)
        else:
            return await _write_batch(manifests, self._create)
        finally:
            self._creating_for -= owners

    async def confirm_none_is_coming(self, owner: Key) -> None:
        """Raises Conflict if the store may lack an object with a generated name that we made for `owner`."""
        if owner in self._creating_for:
            raise Conflict(409, f"a {self.resource.kind} of {owner} is being created")
        for prefix in self._names.doubted_prefixes(owner):
            await self._resolve_doubts(prefix)

    async def replace(self, manifest: Manifest) -> T:
        return await self._update(self._client.replace(self.resource, manifest))

    async def patch(self, cached: T, patch: Manifest) -> T:
        """A merge patch that holds only if the object is still as `cached` shows it."""
        metadata = {**patch.get("metadata", {}), "resourceVersion": str(cached.meta.resource_version)}
        guarded = {**patch, "metadata": metadata}
        return await self._update(self._client.patch(self.resource, cached.key, guarded))

    async def set_finalizer(self, cached: T, finalizer: str, *, present: bool) -> T:
        if (finalizer in cached.meta.finalizers) == present:
            return cached
        others = [each for each in cached.meta.finalizers if each != finalizer]
        return await self.patch(
            cached, {"metadata": {"finalizers": [*others, finalizer] if present else others}}
        )

    async def write_status[R: Reported](
        self: Collection[R], cached: R, status: Manifest, *, stamp: tuple[str, datetime] | None = None
    ) -> R:
        """Replaces the status if it differs. `stamp` is a field, and its value, for the time of the write."""

        def content(of: Manifest) -> Manifest:
            return {key: of[key] for key in of if of[key] is not None and not (stamp and key == stamp[0])}

        wanted, stored = content(status), content(cached.status)
        if wanted == stored or self._altered.get(cached.key) == (wanted, stored):
            return cached
        if stamp:
            status = {**status, stamp[0]: format_time(stamp[1])}
        version = str(cached.meta.resource_version)
        operations: list[Manifest] = [
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version},
            {"op": "add", "path": "/status", "value": status},
        ]
        written = await self._update(self._client.patch(self.resource, cached.key, operations, "status"))
        # An older CRD drops the fields that it does not know, and they would differ for ever.
        if (kept := content(written.status)) != wanted and self.get(cached.key):
            self._altered[cached.key] = wanted, kept
        return written

    async def delete(self, cached: T, *, grace_seconds: int | None = None, foreground: bool = False) -> T:
        terminating = await self._client.delete(
            self.resource, cached.key, cached.meta.uid, grace_seconds=grace_seconds, foreground=foreground
        )
        if terminating:
            self._record(terminating)
        self.store.record_deletion(cached)
        return cached

    async def delete_all(self, cached: Sequence[T], *, grace_seconds: int | None = None) -> Batch[T]:
        return await _write_batch(cached, lambda each: self.delete(each, grace_seconds=grace_seconds))

    async def _create(self, manifest: Manifest) -> T:
        prefix = prefix_of(manifest)
        if prefix is None:
            return self._record(await self._client.create(self.resource, manifest))
        key = self._names.choose(prefix)
        named = {**manifest, "metadata": {**manifest["metadata"], "name": key.name}}
        try:
            return self._record(await self._client.create(self.resource, named))
        except BaseException as error:
            # No failure proves that the name is free: a cancelled request goes on at the server, and a
            # refusal may answer a later try than the one that counts.
            self._names.doubt(prefix, key)
            if isinstance(error, AlreadyExists):
                raise Conflict(error.code, str(error)) from error
            raise

    async def _resolve_doubts(self, prefix: Prefix) -> None:
        """Raises Conflict if a create that seemed to fail has happened, so that the caller counts again."""
        # Even one that the watch has delivered by now may have come after the caller counted.
        created = [key for key in self._names.doubted(prefix) if self.get(key) or await self.fetch(key)]
        for key in created:
            self._names.confirm(prefix, key)
        if created:
            raise Conflict(409, f"an earlier attempt did create {self.resource.kind} {created[0]}")

    async def _update(self, request: Awaitable[Manifest]) -> T:
        try:
            return self._record(await request)
        except NotFound as error:
            raise Conflict(error.code, str(error)) from error

    def _forget_deleted(self, change: Change[T]) -> None:
        if change.old and not change.new:
            self._altered.pop(change.old.key, None)

    def _record(self, manifest: Manifest) -> T:
        written = self.store.decode(manifest) or self._model.decode(manifest)
        # The watch would never report the end of an object that it does not select.
        if self._selector is None or self._selector.matches(manifest["metadata"].get("labels", {})):
            self.store.record(written)
        return written


async def _write_batch[Item, T: Object](
    items: Sequence[Item], write: Callable[[Item], Awaitable[T]]
) -> Batch[T]:
    done: list[T] = []
    errors: list[Exception] = []
    pending = iter(items)

    async def work() -> None:
        while not errors and (item := next(pending, None)) is not None:
            try:
                done.append(await write(item))
            except Exception as error:  # The task group would cancel the other writes, and wrap it.
                errors.append(error)

    async with asyncio.TaskGroup() as tasks:
        for _ in items[:BATCH_IN_FLIGHT]:
            tasks.create_task(work())
    batch = Batch(done)
    for error in errors:
        if not isinstance(error, KubeError):
            raise error
        batch.error = batch.error or error
    return batch
