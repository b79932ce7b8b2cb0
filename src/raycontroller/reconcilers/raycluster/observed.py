"""A RayCluster and its Pods at one moment: all that decisions and the status are made from."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from raycontroller.api import labels
from raycontroller.api.validation.salvage import salvage_field
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod, current_head
from raycontroller.reconcilers.raycluster.conditions import PROVISIONED, SUSPENDING
from raycontroller.reconcilers.raycluster.hold import Hold
from raycontroller.runtime.conditions import is_true

STUCK_AFTER = timedelta(seconds=60)
"""How long past the end of its grace period a terminating Pod counts as stuck."""


@dataclass(frozen=True)
class Observed:
    resource: RayObject
    labelled: Sequence[Pod]
    """Every Ray Pod that carries the cluster's name, whoever owns it."""
    now: datetime

    @cached_property
    def pods(self) -> list[Pod]:
        """The cluster's own, and the only ones that we ever change."""
        return [pod for pod in self.labelled if self.resource.controls(pod)]

    @cached_property
    def heads(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.is_head]

    @cached_property
    def head(self) -> Pod | None:
        return current_head(self.heads)

    @cached_property
    def foreign_head(self) -> Pod | None:
        """Usually that of a deleted cluster of the same name. The head Service would select it too."""
        return next((pod for pod in self.labelled if pod.is_head and not self.resource.controls(pod)), None)

    @cached_property
    def workers(self) -> Mapping[str, list[Pod]]:
        """By group."""
        groups = defaultdict(list)
        for pod in self.pods:
            if not pod.is_head:
                groups[pod.meta.labels.get(labels.GROUP, "")].append(pod)
        return dict(groups)

    @cached_property
    def hold(self) -> Hold:
        return Hold.of(self.resource)

    @property
    def wants_suspension(self) -> bool:
        # From the stored spec, so that an invalid cluster can still be suspended.
        asked = (salvage_field(self.resource.spec, key, default=False) for key in ("suspend", "idleSuspend"))
        return any(asked) or self.hold.suspension

    @property
    def suspending(self) -> bool:
        """Once begun, a suspension finishes: Kueue has promised the quota to someone else."""
        return self.wants_suspension or is_true(self.resource.status, SUSPENDING)

    @property
    def awaited(self) -> list[Pod]:
        """The Pods that keep a suspension from ending. Once it is called off, stuck workers do not."""
        return self.pods if self.wants_suspension else [pod for pod in self.pods if not self.is_given_up(pod)]

    @property
    def head_is_final(self) -> bool:
        annotation = self.resource.meta.annotations.get(labels.DISABLE_HEAD_RESTART)
        return annotation == "true" and is_true(self.resource.status, PROVISIONED)

    def is_stuck(self, pod: Pod) -> bool:
        return pod.meta.deleted is not None and self.now >= pod.meta.deleted + STUCK_AFTER

    def is_given_up(self, pod: Pod) -> bool:
        """Whether to go on as if it were gone, which is never safe with a head."""
        return self.is_stuck(pod) and not pod.is_head

    @property
    def next_stuck(self) -> datetime | None:
        moments = (pod.meta.deleted + STUCK_AFTER for pod in self.pods if pod.meta.deleted)
        return min((moment for moment in moments if moment > self.now), default=None)
