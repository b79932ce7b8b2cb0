"""What the operator holds while no resource exists, and whether that grew."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple, Self

from prometheus_client.parser import text_string_to_metric_families

LAPS = 12

# Pools keep a varying number of idle connections, and a rare status code adds a series.
_ALLOWED = {"memory": 1.5, "tasks": 2, "connections": 32, "series": 10}
# An Event is remembered for up to seven minutes, in case it repeats. Only then do as many go as come.
_EVENT_MINUTES = 8
_EVENT_MEBIBYTES_A_MINUTE = 2


class Reading(NamedTuple):
    minute: float
    resources: int
    """How many have come and gone."""
    memory: float
    """In MiB, without mapped files: the kernel drops their pages at will, which would hide growth."""
    tasks: float
    connections: float
    """All open files, of which only the connections vary."""
    series: float
    crashes: float = 0

    @classmethod
    def of(cls, minute: float, resources: int, memory: float, metrics: str) -> Self:
        samples = [each for family in text_string_to_metric_families(metrics) for each in family.samples]
        values = {each.name: each.value for each in samples}
        return cls(
            minute,
            resources,
            memory,
            tasks=values["python_asyncio_tasks"],
            connections=values["process_open_fds"],
            series=len(samples),
            crashes=sum(each.value for each in samples if each.name.endswith("reconcile_panics_total")),
        )


def faults(readings: Sequence[Reading]) -> list[str]:
    """Compares the last quarter of the run with the second. In the first, caches and pools fill."""
    quarter = len(readings) // 4
    early, late = (_median(part) for part in (readings[quarter : 2 * quarter], readings[-quarter:]))
    filling = max(0, min(late.minute, _EVENT_MINUTES) - early.minute)
    allowed = _ALLOWED | {"memory": _ALLOWED["memory"] + filling * _EVENT_MEBIBYTES_A_MINUTE}
    found = [
        f"{name} grew from {before:.4g} to {after:.4g} over {late.resources - early.resources:.0f} resources"
        for name, most in allowed.items()
        if (after := getattr(late, name)) - (before := getattr(early, name)) > most
    ]
    return found + ([f"{readings[-1].crashes:.0f} passes crashed"] if readings[-1].crashes else [])


def _median(readings: Sequence[Reading]) -> Reading:
    return Reading(*map(median, zip(*readings, strict=True)))
