"""What we remember of a cluster's Pods between passes. Losing it costs one early retry at most."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TypeAlias

from raycontroller.api import labels
from raycontroller.reconcilers.pods import Pod
from raycontroller.workqueue.backoff import doubling

FIRST_BACKOFF = 5.0
MAX_BACKOFF = 300.0
STABLE_AFTER = timedelta(minutes=10)

Place: TypeAlias = tuple[str | None, ...]


@dataclass(slots=True)
class History:
    crashes: dict[Place, int] = field(default_factory=dict)
    """How many Pods in a row have crashed in one place of a group."""
    unfinished: set[str] = field(default_factory=set)
    """Multi-host replicas that we began to create. They are completed, where others would be replaced."""

    def replace_at(self, dead: Pod) -> datetime:
        """A dead Pod stays until then, which also keeps its logs at hand."""
        assert dead.state.death
        earlier = self._earlier_crashes(dead)
        if dead.state.death.disrupted or not earlier:
            return dead.meta.created
        return dead.state.death.at + timedelta(seconds=doubling(FIRST_BACKOFF, MAX_BACKOFF, earlier - 1))

    def note_deleted(self, pods: list[Pod]) -> None:
        crashed = [pod for pod in pods if pod.state.death and not pod.state.death.disrupted]
        self.crashes |= {_place(pod): self._earlier_crashes(pod) + 1 for pod in crashed}

    def _earlier_crashes(self, dead: Pod) -> int:
        was_stable = dead.state.death and dead.state.death.at - dead.meta.created >= STABLE_AFTER
        return 0 if was_stable else self.crashes.get(_place(dead), 0)


def _place(pod: Pod) -> Place:
    return tuple(map(pod.meta.labels.get, (labels.NODE_TYPE, labels.GROUP, labels.REPLICA_INDEX)))
