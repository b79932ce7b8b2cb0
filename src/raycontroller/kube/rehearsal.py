"""What a dry run would write for one resource, and how the world would look afterwards.

Only the passes of that rehearsal see this world. It is dropped at their end, so each rehearsal starts from
what is really there, and no watch, metric or other resource learns of a write that did not happen.
"""

from collections import defaultdict
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from raycontroller.kube.objects import Key, Manifest
from raycontroller.kube.resources import Resource


class Write(NamedTuple):
    """Holds no value of any field, since those may be secret."""

    verb: str
    kind: str
    name: str
    fields: tuple[str, ...] = ()
    note: str = ""


@dataclass(slots=True)
class Rehearsal:
    writes: list[Write] = field(default_factory=list)
    stored: dict[tuple[Resource, Key], Manifest] = field(default_factory=dict)
    """What the API server would hold."""
    cached: defaultdict[object, dict[Key, Any]] = field(default_factory=lambda: defaultdict(dict))
    """What each store would hold."""
    suffixes: set[str] = field(default_factory=set)
    """The random parts of names, which the next rehearsal chooses differently."""


REHEARSAL: ContextVar[Rehearsal | None] = ContextVar("rehearsal", default=None)
"""Set during a dry run's passes, and in the tasks that they start."""
