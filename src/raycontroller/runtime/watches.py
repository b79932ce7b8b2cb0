"""Which changes in an informer wake which of a controller's keys."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from raycontroller.informers.informer import Informer
from raycontroller.informers.store import Change
from raycontroller.kube.objects import Key, Object
from raycontroller.kube.resources import Resource


@dataclass(frozen=True, slots=True)
class Watch[T: Object]:
    informer: Informer[T]
    to: Callable[[T], Iterable[Key]]
    """Applied to both the old and the new object."""
    when: Callable[[T, T], bool] | None = None
    """Filters updates. Creations, deletions and resyncs always pass."""
    after: Callable[[Key], float] = lambda key: 0
    """Seconds for which a woken key waits, so that one pass deals with a run of changes."""

    def keys(self, change: Change[T]) -> set[Key]:
        is_update = not change.routine
        if is_update and self.when and change.old and change.new and not self.when(change.old, change.new):
            return set()
        return {key for side in change.sides() for key in self.to(side)}


def itself[T: Object](informer: Informer[T], *, when: Callable[[T, T], bool] | None = None) -> Watch[T]:
    return Watch(informer, lambda changed: [changed.key], when)


def owned[T: Object](
    informer: Informer[T], *, by: Resource, when: Callable[[T, T], bool] | None = None
) -> Watch[T]:
    """Wakes a child's controller by name. Whether it is that very object is for the reconciler to check."""

    def owner_of(child: T) -> list[Key]:
        owner = child.meta.owner
        is_ours = owner is not None and (owner.group, owner.kind) == (by.group, by.kind)
        return [Key(child.meta.namespace, owner.name)] if owner and is_ours else []

    return Watch(informer, owner_of, when)


def intent_changed(old: Object, new: Object) -> bool:
    """Whether the spec or metadata changed, as opposed to the status."""
    before, after = old.meta, new.meta
    return (
        before.generation != after.generation
        or before.labels != after.labels
        or before.annotations != after.annotations
        or before.finalizers != after.finalizers
        or before.deleted != after.deleted
    )
