"""The steps of an incremental upgrade, and of its rollback.

Traffic follows capacity. Once the gaining cluster has all the traffic that its capacity allows, one of the
two is resized: the losing one if together they exceed the whole, and otherwise the gaining one.
"""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from raycontroller.api.rayservice import ClusterUpgradeOptions


@dataclass(frozen=True, slots=True)
class Split:
    """In percent. The default is how an upgrade starts, and how a rollback ends."""

    active: int = 100
    """The active cluster's capacity."""
    pending: int = 0
    """The pending cluster's capacity."""
    traffic: int = 0
    """The pending cluster's share. The active one has the rest."""
    moved_at: datetime | None = None

    @property
    def is_complete(self) -> bool:
        return self.active == 0 and self.traffic == 100

    @property
    def is_undone(self) -> bool:
        return self.active == 100 and self.traffic == 0

    def mirrored(self) -> Split:
        return Split(self.pending, self.active, 100 - self.traffic, self.moved_at)

    def next_move_at(self, options: ClusterUpgradeOptions) -> datetime | None:
        return self.moved_at and self.moved_at + timedelta(seconds=options.interval_seconds)


def advance(
    split: Split, options: ClusterUpgradeOptions, now: datetime, *, may_resize: bool, limit: int = 100
) -> Split:
    """One step towards the pending cluster, which gets no more than `limit` of the traffic."""
    room = min(split.pending, limit)
    if split.traffic < room:
        if now < (split.next_move_at(options) or now):
            return split
        traffic = min(split.traffic + options.step_size_percent, room)
        return replace(split, traffic=traffic, moved_at=now) if traffic > split.traffic else split
    if not may_resize:
        return split
    if split.active + split.pending > 100:
        return replace(split, active=max(split.active - options.max_surge_percent, 100 - split.traffic))
    return replace(split, pending=min(split.pending + options.max_surge_percent, 100))


def retreat(split: Split, options: ClusterUpgradeOptions, now: datetime, *, may_resize: bool) -> Split:
    """One step back. A pace of 0 can halt an upgrade, but not its rollback."""
    pace = {
        "step_size_percent": options.step_size_percent or 100,
        "max_surge_percent": options.max_surge_percent or 100,
    }
    return advance(split.mirrored(), options.model_copy(update=pace), now, may_resize=may_resize).mirrored()
