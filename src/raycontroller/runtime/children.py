"""Keeps an owner's children of one kind as its manifests say: creates, repairs and removes them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import orjson

from raycontroller.informers.collection import Collection
from raycontroller.informers.store import Change
from raycontroller.kube.errors import AlreadyExists, Conflict
from raycontroller.kube.objects import Manifest, Meta, Object, key_of
from raycontroller.kube.rehearsal import Memo
from raycontroller.runtime.events import Recorder
from raycontroller.runtime.failures import Failure, attempt, noting
from raycontroller.runtime.merge import OUR_FIELDS, claim, merge

_MOST_FAILURES = 8
"""A pass gives up on a kind after this many: whatever refuses them will refuse the rest."""


@dataclass(frozen=True, slots=True)
class Child(Object):
    """A whole object, since an update must send every field. As JSON it takes a fifth of the memory."""

    encoded: str

    @classmethod
    def decode(cls, manifest: Manifest, previous: Self | None = None) -> Self:
        metadata = {key: value for key, value in manifest["metadata"].items() if key != "managedFields"}
        return cls(Meta.of(manifest), orjson.dumps({**manifest, "metadata": metadata}).decode())

    @property
    def manifest(self) -> Manifest:
        manifest: Manifest = orjson.loads(self.encoded)
        return manifest


def owner_in_namespace(child: Object) -> tuple[str, str] | None:
    """For an index. The uid alone would not do, since an object in any namespace can claim it."""
    return (child.meta.namespace, child.meta.owner.uid) if child.meta.owner else None


def needs_new_service(live: Manifest, wanted: Manifest) -> bool:
    """A Service cannot change its address, or change between having one and being headless."""
    has, wants = live["spec"].get("clusterIP"), wanted["spec"].get("clusterIP")
    return bool(has != wants if wants else has == "None")


class Children:
    def __init__(
        self,
        collection: Collection[Child],
        recorder: Recorder,
        *,
        updates: bool = True,
        must_recreate: Callable[[Manifest, Manifest], bool] = lambda live, wanted: False,
        users_may_supply: bool = False,
        inherited: Callable[[Child], bool] = lambda child: False,
        collision_reason: str = "",
    ) -> None:
        """The options are the ways in which kinds differ.

        - `updates`: whether a child is ever changed in place.
        - `must_recreate`: picks out the changes that need a new object.
        - `users_may_supply`: an object of the wanted name that has no controller stands in for ours.
        - `inherited`: picks out an earlier operator's children, which we remove as we do our own.
        - `collision_reason`: the reason of the Failure when the name is taken by someone else's object.
        """
        self.collection = collection
        self._noun = collection.resource.kind
        self._by_owner = collection.store.index(owner_in_namespace)
        self._recorder = recorder
        self._updates = updates
        self._must_recreate = must_recreate
        self._users_may_supply = users_may_supply
        self._inherited = inherited
        self._collision_reason = collision_reason or f"FailedToCreate{self._noun}"
        self._matching: Memo[Manifest] = Memo()
        """The manifest that a cached child was found to match. Comparing anew is most of a pass's work."""
        collection.store.subscribe(self._forget_match)

    def is_settled(self, owner: Object, wanted: Sequence[Manifest]) -> bool:
        """Whether there is nothing of this kind to have or to remove, as for most kinds and owners."""
        is_known = self.collection.synced or self.collection.error is not None
        return is_known and not wanted and not self._by_owner[owner.meta.namespace, owner.meta.uid]

    async def sync(
        self,
        owner: Object,
        wanted: Sequence[Manifest],
        *,
        keep: Callable[[Child], bool] = lambda child: False,
    ) -> None:
        """Raises Failure. An object that `owner` does not control is never changed.

        `keep` picks out children that stay as they are, though they are not wanted.
        """
        names = {manifest["metadata"]["name"] for manifest in wanted}
        try:
            with attempt("Create", self._noun, min(names, default="")):
                await self.collection.sync()
        except Failure:
            # A kind that we may not read matters only to those who want one.
            if wanted:
                raise
            return

        failures: list[Failure] = []
        for manifest in wanted:
            if len(failures) < _MOST_FAILURES and self._matching.get(key_of(manifest)) != manifest:
                await noting(self._ensure(owner, manifest), failures)
        for child in self._by_owner[owner.meta.namespace, owner.meta.uid]:
            # Other controllers give our owners children too.
            is_ours = OUR_FIELDS in child.meta.annotations or self._inherited(child)
            if is_ours and child.name not in names and not child.deleting and not keep(child):
                await self._delete(owner, child, "it is no longer wanted")
        if failures:
            raise failures[0]

    async def _ensure(self, owner: Object, wanted: Manifest) -> None:
        child = self.collection.get(key_of(wanted)) or await self._create(owner, wanted)
        if child is None or child.deleting:
            return
        if not owner.controls(child):
            if self._users_may_supply and child.meta.owner is None:
                return
            message = f"{self._noun} {child.name} exists already and is not ours; delete or rename it"
            raise Failure(self._collision_reason, "Create", message)

        live = child.manifest
        merged = merge(live, claim(wanted))
        if self._must_recreate(live, wanted):
            # The server validates before it looks at the name, so a faulty edit costs no working child.
            with attempt("Create", self._noun, child.name), suppress(AlreadyExists):
                await self.collection.create(claim(wanted))
            await self._delete(owner, child, "the change cannot be made in place")
        elif self._updates and merged != live:
            with attempt("Update", self._noun, child.name):
                updated = await self.collection.replace(merged)
            # A mutating webhook may have put back what we changed.
            if updated.meta.resource_version != child.meta.resource_version:
                note = f"Updated {self._noun} {child.name}"
                self._recorder.normal(owner, f"Updated{self._noun}", "Update", note)
        elif self.collection.get(child.key) is child:
            self._matching[child.key] = wanted

    def _forget_match(self, change: Change[Child]) -> None:
        if change.old:
            self._matching.forget(change.old.key)

    async def _create(self, owner: Object, wanted: Manifest) -> Child | None:
        """Returns the object that was there already, if any: a cache miss does not prove absence."""
        key = key_of(wanted)
        with attempt("Create", self._noun, key.name):
            if self._users_may_supply and (found := await self.collection.fetch(key)):
                return found
            try:
                await self.collection.create(claim(wanted))
            except AlreadyExists as error:
                if found := await self.collection.fetch(key):
                    return found
                raise Conflict(error.code, str(error)) from error
        self._recorder.normal(owner, f"Created{self._noun}", "Create", f"Created {self._noun} {key.name}")
        return None

    async def _delete(self, owner: Object, child: Child, why: str) -> None:
        with attempt("Delete", self._noun, child.name):
            await self.collection.delete(child)
        self._recorder.normal(
            owner, f"Deleted{self._noun}", "Delete", f"Deleted {self._noun} {child.name}: {why}"
        )
