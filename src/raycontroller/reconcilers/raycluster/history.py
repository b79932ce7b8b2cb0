"""What we remember of a cluster's Pods between passes. Losing it costs one early retry at most."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from raycontroller.api import labels
from raycontroller.manifests.hashes import TEMPLATE_HASH
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.workqueue.backoff import doubling

FIRST_BACKOFF = 5.0
MAX_BACKOFF = 300.0
STABLE_AFTER = timedelta(minutes=10)

type Place = tuple[str | None, ...]
"""What a Pod shares with its replacement: node type, group, replica index and template hash."""


class Crashes(NamedTuple):
    in_a_row: int
    last_replaced: datetime


@dataclass(slots=True)
class History:
    crashes: dict[Place, Crashes] = field(default_factory=dict)
    unfinished: set[str] = field(default_factory=set)
    """Multi-host replicas that we began to create. They are completed, where others would be replaced."""
    refused: dict[str, None] = field(default_factory=dict)
    """An ordered set of the groups whose last create was refused, the one that has waited longest first."""

    def replace_at(self, dead: Pod) -> datetime:
        """A dead Pod stays until then, which also keeps its logs at hand."""
        assert dead.state.death
        earlier = self._earlier_crashes(dead)
        if dead.state.death.disrupted or not earlier:
            return dead.meta.created
        return dead.state.death.at + timedelta(seconds=doubling(FIRST_BACKOFF, MAX_BACKOFF, earlier - 1))

    def note_deleted(self, pods: Iterable[Pod], now: datetime) -> None:
        crashed = [pod for pod in pods if pod.state.death and not pod.state.death.disrupted]
        self.crashes |= {_place(pod): Crashes(self._earlier_crashes(pod) + 1, now) for pod in crashed}

    def note_created(self, group: str, *, refused: bool) -> None:
        self.refused.pop(group, None)
        if refused:
            self.refused[group] = None

    def prune(self, observed: Observed, groups: Container[str]) -> None:
        """Forgets what can no longer matter."""
        # By then a successor has either proved stable, or crashed and sat out its backoff.
        long_ago = observed.now - STABLE_AFTER - timedelta(seconds=MAX_BACKOFF)
        self.crashes = {place: each for place, each in self.crashes.items() if each.last_replaced > long_ago}
        self.refused = {group: None for group in self.refused if group in groups}
        if self.unfinished:
            self.unfinished &= {pod.meta.labels.get(labels.REPLICA_NAME) for pod in observed.pods}

    def _earlier_crashes(self, dead: Pod) -> int:
        was_stable = dead.state.death and dead.state.death.at - dead.meta.created >= STABLE_AFTER
        earlier = self.crashes.get(_place(dead))
        return earlier.in_a_row if earlier and not was_stable else 0


def _place(pod: Pod) -> Place:
    position = map(pod.meta.labels.get, (labels.NODE_TYPE, labels.GROUP, labels.REPLICA_INDEX))
    return *position, pod.meta.annotations.get(TEMPLATE_HASH)
