"""The fields in which two versions of a resource differ, and which of them a decision turns on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from raycontroller.api.validation import InvalidSpec
from raycontroller.kube.objects import Manifest
from raycontroller.reconcilers.objects import RayObject

MAX_PROBES = 200
"""With more changes than this, all of them are named as causes."""

# Any other text may be a secret: a variable's value, a command, a parameter, a Serve config.
_PUBLIC_FIELDS = frozenset(
    {
        "image",
        "imagePullPolicy",
        "rayVersion",
        "schedule",
        "timeZone",
        "type",
        "serviceType",
        "submissionMode",
        "concurrencyPolicy",
        "restartPolicy",
        "maxSurge",
        "maxUnavailable",
        "promotion",
    }
)
_PUBLIC_MAPS = ("limits", "requests", "labels", "nodeSelector")
# Users choose the keys here, so a key such as `type` says nothing about its value.
_FREE_MAPS = ("annotations", "rayStartParams", "metadata")


class Entry(NamedTuple):
    """A step into a list whose entries have names."""

    key: str
    name: str
    position: int


type Path = tuple[str | Entry, ...]


@dataclass(frozen=True)
class Change:
    path: Path
    old: Any
    new: Any
    """None where the field is absent."""
    order_of: str = ""
    """If set, the values are the names of the list's entries under this key, and only their order differs."""

    @property
    def field(self) -> str:
        return "".join(f"[{it.name}]" if isinstance(it, Entry) else f".{it}" for it in self.path)[1:]

    def told(self) -> Manifest:
        """With the values only where they cannot be secret."""
        how = "added" if self.old is None else "removed" if self.new is None else "changed"
        told = {"field": self.field, "change": "reordered" if self.order_of else how}
        *_, parent, last = "", *self.path
        is_public = parent in _PUBLIC_MAPS or (last in _PUBLIC_FIELDS and parent not in _FREE_MAPS)
        shown = (int, float, str) if is_public else (int, float)
        if all(each is None or isinstance(each, shown) for each in (self.old, self.new)):
            told |= {"from": self.old, "to": self.new}
        return told


@dataclass(frozen=True)
class Edit:
    before: RayObject
    after: RayObject

    @cached_property
    def changes(self) -> list[Change]:
        return list(_differences(self.before.manifest, self.after.manifest, ()))

    def causes(self, decide: Callable[[RayObject], object]) -> Sequence[Change]:
        """The changes that sway `decide`: each is made alone in the old version, and undone in the new."""
        if len(self.changes) > MAX_PROBES:
            return self.changes

        def verdict(resource: RayObject) -> object:
            try:
                return decide(resource)
            except InvalidSpec:
                return InvalidSpec

        old, new = verdict(self.before), verdict(self.after)
        swaying = [
            change
            for change, alone, undone in self._probes
            if verdict(alone) not in (old, InvalidSpec) or verdict(undone) not in (new, InvalidSpec)
        ]
        return swaying or self.changes

    @cached_property
    def _probes(self) -> list[tuple[Change, RayObject, RayObject]]:
        """Each change, with the old version that has only it, and the new version that lacks only it."""
        return [(it, _with(self.before, it, it.new), _with(self.after, it, it.old)) for it in self.changes]


def _differences(old: Any, new: Any, path: Path) -> Iterator[Change]:
    if old == new:
        return
    if isinstance(old or new, dict) and isinstance(new or old, dict) and not _is_whole_entry(old, new, path):
        old, new = old or {}, new or {}
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), (*path, key))
    elif key := _naming_key(old, new):
        before, after = ({each[key]: each for each in entries or ()} for entries in (old, new))
        kept = [name for name in before if name in after], [name for name in after if name in before]
        if kept[0] != kept[1]:
            yield Change(path, *kept, order_of=key)
        positions = {name: at for names in (before, after) for at, name in enumerate(names)}
        for name, at in positions.items():
            yield from _differences(before.get(name), after.get(name), (*path, Entry(key, name, at)))
    else:
        yield Change(path, old, new)


def _is_whole_entry(old: Any, new: Any, path: Path) -> bool:
    return None in (old, new) and isinstance(path[-1], Entry)


def _naming_key(*lists: Any) -> str | None:
    """The key that gives every entry of these lists a name of its own, if there is one."""

    def names_all(key: str, entries: Any) -> bool:
        if not isinstance(entries, list):
            return entries is None
        names = {
            each.get(key) for each in entries if isinstance(each, dict) and isinstance(each.get(key), str)
        }
        return len(names) == len(entries)

    if not any(lists):
        return None
    return next((key for key in ("groupName", "name") if all(names_all(key, each) for each in lists)), None)


def _with(resource: RayObject, change: Change, value: Any) -> RayObject:
    """A copy that has `value` in the place of the change. None removes the field or the entry."""

    def put(node: Any, path: Path) -> Any:
        if not path:
            return _sorted(node, change.order_of, value) if change.order_of else value
        step, rest = path[0], path[1:]
        if isinstance(step, Entry):
            entries = list(node or ())
            at = next((at for at, each in enumerate(entries) if each[step.key] == step.name), None)
            inner = put(None if at is None else entries.pop(at), rest)
            entries.insert(step.position if at is None else at, inner)
            return [each for each in entries if each is not None]
        fields = {**(node or {}), step: put((node or {}).get(step), rest)}
        return {key: each for key, each in fields.items() if each is not None}

    manifest = put(resource.manifest, change.path)
    tags = {key: manifest["metadata"].get(key, {}) for key in ("labels", "annotations")}
    return RayObject(replace(resource.meta, **tags), resource.status, manifest.get("spec", {}))


def _sorted(entries: list[Manifest], key: str, names: list[str]) -> list[Manifest]:
    ranks = {name: at for at, name in enumerate(names)}
    return sorted(entries, key=lambda each: ranks.get(each[key], len(ranks)))
