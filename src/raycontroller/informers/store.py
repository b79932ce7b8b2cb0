"""The cached objects of one resource.

Two sources feed a store: the watch, and the answers to our own writes, which usually come first. For each
key the higher resource version wins, so a reader never goes back in time and never waits for the watch.

In a dry run, the answers go to the rehearsal instead, and only its own passes read them.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import structlog

from raycontroller.kube.objects import Key, Manifest, Object, key_of, resource_version
from raycontroller.kube.rehearsal import REHEARSAL

log = structlog.get_logger(logger_name="informer")


@dataclass(frozen=True, slots=True)
class Change[T: Object]:
    old: T | None
    new: T | None
    routine: bool = False
    """Nothing happened to the object: this is the first list, or a resync."""

    def sides(self) -> list[T]:
        return [side for side in (self.old, self.new) if side is not None]


class Index[T: Object]:
    """Objects grouped by a function of each. Those for which it gives None are left out."""

    def __init__(self, group_of: Callable[[T], Hashable | None], store: Store[T]) -> None:
        self._group_of, self._store = group_of, store
        self._groups: dict[Hashable, dict[Key, T]] = {}

    def __getitem__(self, group: Hashable) -> list[T]:
        members = self._groups.get(group, {})
        if rehearsal := REHEARSAL.get():
            supposed = members | rehearsal.cached[self._store]
            return [each for each in supposed.values() if self._group(each) == group]
        return list(members.values())

    def __len__(self) -> int:
        return len(self._groups)

    def count(self, group: Hashable) -> int:
        """Copies nothing, and ignores a rehearsal."""
        return len(self._groups.get(group, ()))

    def update(self, old: T | None, new: T | None) -> None:
        if old is not None and (group := self._group(old)) is not None:
            del self._groups[group][old.key]
            if not self._groups[group]:
                del self._groups[group]
        if new is not None and (group := self._group(new)) is not None:
            self._groups.setdefault(group, {})[new.key] = new

    def _group(self, cached: T) -> Hashable | None:
        try:
            group = self._group_of(cached)
            # A list in a field that should hold a name would otherwise end the watch, and the process.
            hash(group)
            return group
        except Exception as error:
            log.error("Leaving an object out of an index", object=str(cached.key), exc_info=error)
            return None


@dataclass(slots=True)
class _Progress:
    """How far one watch has come."""

    version: int = 0
    written: set[Key] = field(default_factory=set)
    """Keys for which we hold a write of our own that the watch has not shown."""


class Store[T: Object]:
    def __init__(self, model: type[T], namespaces: Collection[str | None] = (None,)) -> None:
        """Each of `namespaces` has a watch of its own; None stands for all of them."""
        self._model = model
        self._objects: dict[Key, T] = {}
        self._progress = {namespace: _Progress() for namespace in namespaces}
        self._indexes: list[Index[T]] = []
        self._handlers: list[Callable[[Change[T]], None]] = []

    def get(self, key: Key) -> T | None:
        if (rehearsal := REHEARSAL.get()) and key in rehearsal.cached[self]:
            supposed: T = rehearsal.cached[self][key]
            return supposed
        return self._objects.get(key)

    def __iter__(self) -> Iterator[T]:
        return iter(self._objects.values())

    def index(self, group_of: Callable[[T], Hashable | None]) -> Index[T]:
        index = Index(group_of, self)
        for cached in self:
            index.update(None, cached)
        self._indexes.append(index)
        return index

    def subscribe(self, handler: Callable[[Change[T]], None]) -> None:
        self._handlers.append(handler)

    def resync(self) -> None:
        for cached in self:
            self._notify([Change(cached, cached, routine=True)])

    # What the watch reports.

    def version(self, namespace: str | None) -> int:
        return self._progress[namespace].version

    def keys(self, namespace: str | None) -> list[Key]:
        return [key for key in self._objects if namespace in (None, key.namespace)]

    def decode(self, manifest: Manifest) -> T | None:
        """A manifest that cannot be read leaves what was known of it, and stops nothing else."""
        known = self._objects.get(key_of(manifest))
        if known and known.meta.uid != manifest["metadata"]["uid"]:
            known = None
        if known and known.meta.resource_version == resource_version(manifest):
            return known
        try:
            return self._model.decode(manifest, known)
        except Exception as error:
            log.error("Skipping an unreadable object", object=str(key_of(manifest)), exc_info=error)
            return known

    def begin_list(self, namespace: str | None) -> None:
        # The list will hold all that we wrote so far, unless etcd was restored, and then it is right.
        self._progress[namespace].written.clear()

    def replace(self, namespace: str | None, listed: Mapping[Key, T], version: int) -> None:
        """Swaps in a whole list, and only then tells the handlers."""
        progress = self._progress[namespace]
        routine, progress.version = progress.version == 0, version
        progress.written = {key for key in progress.written if self._holds_newer(key, version)}
        changes = [
            change
            for key in dict.fromkeys([*self.keys(namespace), *listed])
            if key not in progress.written
            for change in self._set(key, listed.get(key), routine=routine)
        ]
        self._notify(changes)

    def observe(self, namespace: str | None, event: str, manifest: Manifest) -> None:
        progress = self._progress[namespace]
        progress.version = resource_version(manifest)
        if event == "BOOKMARK" or self._holds_newer(key := key_of(manifest), progress.version):
            return
        progress.written.discard(key)
        self._notify(self._set(key, None if event == "DELETED" else self.decode(manifest)))

    # What our own requests return.

    def record(self, written: T) -> None:
        if rehearsal := REHEARSAL.get():
            rehearsal.cached[self][written.key] = written
            return
        progress = self._progress.get(written.meta.namespace) or self._progress.get(None)
        version = written.meta.resource_version
        cached = self._objects.get(written.key)
        if cached and cached.meta.resource_version >= version:
            return
        # If the watch is past this version, the object may be gone again.
        if progress and version > progress.version:
            progress.written.add(written.key)
            self._notify(self._set(written.key, written))

    def record_deletion(self, deleted: T) -> None:
        """The object stays, as terminating, until the watch reports it gone."""
        if REHEARSAL.get():
            self.record(_terminating(deleted, datetime.now(UTC)))
            return
        cached = self._objects.get(deleted.key)
        if cached and cached.meta.uid == deleted.meta.uid and not cached.deleting:
            self._notify(self._set(cached.key, _terminating(cached, datetime.now(UTC))))

    def _holds_newer(self, key: Key, version: int) -> bool:
        cached = self._objects.get(key)
        return cached is not None and cached.meta.resource_version > version

    def _set(self, key: Key, new: T | None, *, routine: bool = False) -> list[Change[T]]:
        old = self._objects.get(key)
        if old is new:
            return []
        if old and new and old.meta.uid != new.meta.uid:
            return self._set(key, None) + self._set(key, new)
        if old and new and old.meta.deleted and not new.deleting:
            # This version is from before our delete, which cannot be undone.
            new = _terminating(new, old.meta.deleted)
        if new is None:
            del self._objects[key]
        else:
            self._objects[key] = new
        for index in self._indexes:
            index.update(old, new)
        return [Change(old, new, routine)]

    def _notify(self, changes: list[Change[T]]) -> None:
        for change in changes:
            for handler in self._handlers:
                try:
                    handler(change)
                except Exception as error:
                    log.error("An event handler failed", exc_info=error)


def _terminating[T: Object](cached: T, since: datetime) -> T:
    return replace(cached, meta=replace(cached.meta, deleted=since))
