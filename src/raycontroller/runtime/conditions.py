"""Status conditions."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from raycontroller.kube.objects import Manifest, format_time, parse_time

STALLED = "Stalled"
"""Of any kind, and present only while true: part of the spec cannot be carried out."""

_MAX_MESSAGE = 2048


@dataclass(frozen=True, slots=True)
class Condition:
    type: str
    status: bool | None
    """None is Unknown."""
    reason: str
    message: str = ""


def find_condition(status: Manifest, type_: str) -> Condition | None:
    stored = _stored(status, type_)
    truth = {"True": True, "False": False}.get(stored.get("status", ""))
    return Condition(type_, truth, stored.get("reason", ""), stored.get("message", "")) if stored else None


def is_true(status: Manifest, type_: str) -> bool:
    return _stored(status, type_).get("status") == "True"


def transition_time(status: Manifest, type_: str) -> datetime | None:
    return parse_time(_stored(status, type_).get("lastTransitionTime"))


def render_conditions(
    conditions: Iterable[Condition], previous: Manifest, generation: int, now: datetime
) -> list[Manifest]:
    """`status.conditions`. A condition keeps its time from the `previous` status until it flips."""
    rendered = []
    for condition in conditions:
        before = _stored(previous, condition.type)
        truth = "Unknown" if condition.status is None else str(condition.status)
        rendered.append(
            {
                "type": condition.type,
                "status": truth,
                # Some of the kubelet's reasons, such as OutOfnvidia.com/gpu, would fail the schema.
                "reason": re.sub(r"^[^A-Za-z]+|[^A-Za-z0-9]", "", condition.reason) or "Unknown",
                "message": condition.message[:_MAX_MESSAGE],
                "observedGeneration": generation,
                "lastTransitionTime": (
                    before["lastTransitionTime"] if before.get("status") == truth else format_time(now)
                ),
            }
        )
    return rendered


def _stored(status: Manifest, type_: str) -> Manifest:
    return next((each for each in status.get("conditions") or () if each["type"] == type_), {})
