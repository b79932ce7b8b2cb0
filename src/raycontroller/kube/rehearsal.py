"""What a dry run would write for one resource, and how the world would look afterwards.

Only the passes of that rehearsal see this world. It is dropped at their end, so each rehearsal starts from
what is really there, and no watch, metric or other resource learns of a write that did not happen.

`runtime.dry_run` sets REHEARSAL, and it is read wherever a pass would leave a trace:

- `DryClient`, `Recorder` and the dashboards' pollers note a `Write` in place of sending it.
- `Store` and `Memo` keep what the passes put there apart from their real contents.
- `random_suffix` notes what it chose, so that the report can mask it.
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
    kind: str = ""
    name: str = ""
    fields: tuple[str, ...] = ()
    note: str = ""
    prefix: str = ""
    """The object's generateName, if it is to be reported in one line with its siblings."""
    routine: bool = False
    """Whether it is only the operator's bookkeeping."""


@dataclass(slots=True)
class Rehearsal:
    writes: list[Write] = field(default_factory=list)
    stored: dict[tuple[Resource, Key], Manifest] = field(default_factory=dict)
    """What the API server would hold."""
    cached: defaultdict[object, dict[Key, Any]] = field(default_factory=lambda: defaultdict(dict))
    """What each store and each Memo would hold."""
    suffixes: set[str] = field(default_factory=set)
    """The random parts of names, which the next rehearsal chooses differently."""


REHEARSAL: ContextVar[Rehearsal | None] = ContextVar("rehearsal", default=None)
"""Set during a dry run's passes, and in the tasks that they start."""


class Memo[V]:
    """A dict for what passes remember. Each rehearsal finds it empty, as a new operator would."""

    def __init__(self) -> None:
        self._lasting: dict[Key, V] = {}

    def get(self, key: Key) -> V | None:
        return self._entries().get(key)

    def __setitem__(self, key: Key, value: V) -> None:
        self._entries()[key] = value

    def forget(self, key: Key) -> None:
        self._entries().pop(key, None)
        # A watch's handler writes here even in a dry run.
        self._lasting.pop(key, None)

    def _entries(self) -> dict[Key, V]:
        rehearsal = REHEARSAL.get()
        return rehearsal.cached[self] if rehearsal else self._lasting
