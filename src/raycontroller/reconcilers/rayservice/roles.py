"""Which cluster serves and which is being prepared. The status stores this, before anything follows it."""

from dataclasses import dataclass, field
from typing import Self

from raycontroller.kube.objects import Manifest, format_time, parse_time
from raycontroller.reconcilers.rayservice.split import Split

ACTIVE = "activeServiceStatus"
PENDING = "pendingServiceStatus"


@dataclass(frozen=True, slots=True)
class Roles:
    active: str = ""
    pending: str = ""
    split: Split = field(default_factory=Split)

    @classmethod
    def of(cls, status: Manifest) -> Self:
        active, pending = status.get(ACTIVE, {}), status.get(PENDING, {})
        times = (parse_time(each.get("lastTrafficMigratedTime")) for each in (active, pending))
        moved_at = max(filter(None, times), default=None)
        names = active.get("rayClusterName", ""), pending.get("rayClusterName", "")
        if not all(names):
            return cls(*names, Split(moved_at=moved_at))
        shares = (
            active.get("targetCapacity", 100),
            pending.get("targetCapacity", 0),
            pending.get("trafficRoutedPercent", 0),
        )
        active_capacity, pending_capacity, traffic = (max(0, min(share, 100)) for share in shares)
        return cls(*names, Split(active_capacity, pending_capacity, traffic, moved_at))

    @property
    def upgrading(self) -> bool:
        return bool(self.active and self.pending)

    def fields(self, *, incremental: bool) -> dict[str, Manifest]:
        """What `of` reads."""
        split = self.split
        stamp = {"lastTrafficMigratedTime": format_time(split.moved_at)} if split.moved_at else {}
        active = {"targetCapacity": split.active, "trafficRoutedPercent": 100 - split.traffic, **stamp}
        pending = {"targetCapacity": split.pending, "trafficRoutedPercent": split.traffic, **stamp}
        slots = {
            ACTIVE: (self.active, active),
            PENDING: (self.pending, pending if self.active else {"targetCapacity": 100}),
        }
        return {
            slot: {"rayClusterName": name, **(shares if incremental else {})} if name else {}
            for slot, (name, shares) in slots.items()
        }
