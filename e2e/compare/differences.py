"""Every way in which two operators' objects for one file differ."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, TypedDict

from e2e.compare.chance import owner_of, without_chance
from e2e.compare.spelling import respell
from raycontroller.api import labels
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.probes import PROBES

type Objects = Mapping[str, Manifest]
"""By `Kind/name`."""

# The entries of these are told one by one, even if one side has none.
_MAPS = ("annotations", "conditions", "env", "labels", "ports", "volumeMounts", "volumes")


class Outcome(TypedDict):
    """What one operator made of one file."""

    objects: list[Manifest]
    warnings: list[Manifest]
    """Events."""
    faults: list[str]
    """What kept the file, or a part of it, from the operator."""


@dataclass(frozen=True)
class Difference:
    """None stands for what is absent, and an empty path for the whole object."""

    name: str
    path: tuple[str, ...]
    theirs: Any
    ours: Any
    their_objects: Objects
    our_objects: Objects

    @property
    def kind(self) -> str:
        return self.name.partition("/")[0]

    @property
    def field(self) -> str:
        return ".".join(self.path)

    @property
    def our_object(self) -> Manifest:
        return self.our_objects.get(self.name, {})

    def ours_above(self, levels: int) -> Manifest:
        """What holds the field on our side, so many levels up."""
        return dig(self.our_object, *self.path[:-levels]) or {}


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def differences(theirs: Outcome, ours: Outcome) -> Iterator[Difference]:
    their_objects, our_objects = _normalised(theirs), _normalised(ours)
    one_sided = their_objects.keys() ^ our_objects.keys()
    for name in sorted(their_objects.keys() | our_objects.keys()):
        pair = their_objects.get(name), our_objects.get(name)
        # What only one side has is told once, and not again for each of its children.
        if name in one_sided and _name_of(owner_of(pair[0] or pair[1])) in one_sided:
            continue
        for change in _changes((), *pair):
            yield Difference(name, *change, their_objects, our_objects)


def _normalised(outcome: Outcome) -> Objects:
    found: dict[str, Manifest] = {}
    for manifest in map(respell, without_chance(outcome["objects"])):
        metadata = manifest["metadata"]
        name = metadata.get("name") or metadata["generateName"]
        if manifest["kind"] == "Pod" and "name" not in metadata:
            # Long names of groups are clipped to the same prefix.
            position = map(metadata["labels"].get, (labels.GROUP, labels.REPLICA_INDEX, labels.HOST_INDEX))
            name += f"({' '.join(filter(None, position))})"
        keys = (f"{manifest['kind']}/{name}{f' #{number}' if number > 1 else ''}" for number in count(1))
        found[next(key for key in keys if key not in found)] = manifest
    return found


def _name_of(reference: Manifest) -> str:
    return f"{reference.get('kind')}/{reference.get('name')}"


def _changes(path: tuple[str, ...], theirs: Any, ours: Any) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    key = path[-1] if path else ""
    if key in _MAPS and all(isinstance(side, dict | None) for side in (theirs, ours)):
        theirs, ours = theirs or {}, ours or {}
    if theirs == ours:
        return
    if isinstance(theirs, dict) and isinstance(ours, dict) and key not in PROBES:
        for each in sorted(theirs.keys() | ours.keys()):
            yield from _changes((*path, each), theirs.get(each), ours.get(each))
    else:
        yield path, theirs, ours
