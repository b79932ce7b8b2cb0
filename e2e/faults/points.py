"""Fault points: which ones a recording gives, which of them to try, and which can share a run."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import zip_longest
from typing import NamedTuple, Self

from e2e.faults.faults import FAULTS, OF_A_WATCH, OF_A_WRITE, PAUSE, RECREATE, RESTART
from e2e.faults.lifecycles import LIFECYCLES
from e2e.faults.state import State
from e2e.faults.wire import RAY
from raycontroller.api.resources import RAY_CLUSTERS


class Record(NamedTuple):
    """Of one step."""

    state: State
    writes: list[str]
    changed: set[str]
    """The kinds whose watches were open at its start, and brought news."""


class Point(NamedTuple):
    lifecycle: str
    step: str
    write: str
    fault: str
    """That of a watch ends with the kind, as in `cut-watch:pods`."""

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError."""
        if text.count("/") != 3:
            raise ValueError(f"{text} is not LIFECYCLE/STEP/WRITE/FAULT")
        point = cls(*text.split("/"))
        _require(point.lifecycle, LIFECYCLES)
        _require(point.step, [step.name for step in LIFECYCLES[point.lifecycle].steps])
        _require(point.sort, FAULTS)
        return point

    @property
    def sort(self) -> str:
        """The fault's name in FAULTS, which has no kind."""
        return self.fault.partition(":")[0]

    @property
    def plural(self) -> str:
        """The kind whose watch the fault may touch."""
        return self.fault.partition(":")[2] or _plural(self.write)


def points_of(lifecycle: str, records: Mapping[str, Record]) -> Iterator[Point]:
    for index, (step, record) in enumerate(records.items()):
        for write in record.writes:
            # A step's first write is also when the watch of each other kind that matters to it goes wrong.
            watched = {_plural(write), *(record.changed if write == record.writes[0] else ())}
            faults = [*OF_A_WRITE, *(f"{sort}:{each}" for each in sorted(watched) for sort in OF_A_WATCH)]
            # Only in the first step does a namesake lead to the same state.
            faults += [RECREATE] if index == 0 else []
            # These two take many seconds, so a step gets them once.
            faults += [PAUSE, RESTART] if write == record.writes[(len(record.writes) - 1) // 2] else []
            yield from (Point(lifecycle, step, write, fault) for fault in faults)


def sample(points: Iterable[Point], size: int | None, seed: int) -> list[Point]:
    """Each sort of fault is in it, if there is room. A few more or fewer `points` change little of it."""
    ranked = sorted(points, key=lambda point: hashlib.sha256(f"{seed} {point}".encode()).digest())
    # How often a write is repeated depends on timing, but every run comes to the first.
    certain = sorted(ranked, key=lambda point: not point.write.endswith(".1"))
    firsts = {point.sort: point for point in reversed(certain)}
    return list(dict.fromkeys([*firsts.values(), *ranked]))[:size]


def pack(points: Iterable[Point]) -> list[list[Point]]:
    """Into runs, with at most one point for each step.

    A step is judged before the next begins, so its fault is all but alone, and needs no set-up of its own.
    """
    runs: list[list[Point]] = []
    by_step: dict[str, dict[str, list[Point]]] = defaultdict(lambda: defaultdict(list))
    for point in points:
        if point.sort in (PAUSE, RESTART):
            runs.append([point])
        else:
            by_step[point.lifecycle][point.step].append(point)
    # Lifecycles take turns, so that those which mostly wait run beside those which mostly work.
    for rows in zip_longest(*(zip_longest(*steps.values()) for steps in by_step.values())):
        runs += [list(filter(None, row)) for row in rows if row]
    return runs


def _plural(write: str) -> str:
    """What is sent to Ray has no watch, but what comes of it is stored on a RayCluster or depends on one."""
    plural = write.partition(".")[0].partition("-")[2].partition("-")[0]
    return RAY_CLUSTERS.plural if plural == RAY else plural


def _require(name: str, known: Iterable[str]) -> None:
    if name not in known:
        raise ValueError(f"{name} is none of {', '.join(known)}")
