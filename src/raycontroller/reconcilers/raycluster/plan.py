"""What one pass does to one group's Pods."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from raycontroller.api.raycluster import GroupSpec
from raycontroller.reconcilers.pods import Pod


@dataclass(slots=True)
class Plan:
    group: GroupSpec | None = None
    """Whose template new Pods get. None if the plan only deletes."""
    create: list[Mapping[str, str]] = field(default_factory=list)
    """For each new Pod, the labels that set it apart from its siblings."""
    delete: list[tuple[Pod, str]] = field(default_factory=list)
    """Each with the reason, for the Event."""
    recheck_at: datetime | None = None

    @property
    def size(self) -> int:
        return len(self.create) + len(self.delete)

    def remove(self, pods: Iterable[Pod], why: str) -> Plan:
        self.delete += [(pod, why) for pod in pods if not pod.deleting]
        return self

    def recheck_by(self, moment: datetime) -> None:
        self.recheck_at = min(moment, self.recheck_at or moment)
