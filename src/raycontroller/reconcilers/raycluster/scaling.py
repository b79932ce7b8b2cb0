"""Decides one worker group's Pods. No I/O and no clock.

The unit is the replica: one Pod, or in a multi-host group the Pods that share a replica name. A terminating
replica keeps its place until it is gone or stuck, so a group never runs more Pods than it may.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from math import ceil

from raycontroller.api import labels
from raycontroller.api.gates import Gate
from raycontroller.api.raycluster import WorkerGroupSpec
from raycontroller.api.raycluster.upgrade import RolloutLimits
from raycontroller.informers.names import random_suffix
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.history import History
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.reconcilers.raycluster.plan import Plan

# The reasons for which a Pod goes because its group is to be smaller.
SCALED_DOWN = "the group was scaled down"


def dead_pod_is_due(pod: Pod, plan: Plan, blueprint: Blueprint, observed: Observed, history: History) -> bool:
    """Whether to replace it now. If it has to wait, `plan` is told until when."""
    if pod.state.death is None:
        return False
    due = history.replace_at(pod)
    # An edit of the template may be the cure, so it ends the wait.
    if due <= max(observed.now, pod.meta.created) or blueprint.is_outdated(pod):
        return True
    plan.recheck_by(due)
    return False


@dataclass(frozen=True, slots=True)
class Replica:
    pods: Sequence[Pod]
    name: str | None
    index: int
    """-1 if it has none."""
    ready: bool
    outdated: bool

    def worth(self) -> tuple[bool, bool, bool, int]:
        """The least valuable go first. Then the highest index does, which leaves no gaps."""
        return self.ready, all(pod.state.running for pod in self.pods), not self.outdated, -self.index


class GroupPlanner:
    def __init__(
        self, blueprint: Blueprint, observed: Observed, history: History, group: WorkerGroupSpec
    ) -> None:
        self._blueprint, self._observed, self._history, self._group = blueprint, observed, history, group
        self._indexed = Gate.RAY_MULTI_HOST_INDEXING in blueprint.cluster.settings.gates
        self._hosts = group.num_of_hosts if self._indexed else 1
        self._desired = group.desired_pods // self._hosts
        self._named = set(group.scale_strategy.workers_to_delete)
        self._plan = Plan(group)

    def plan(self, *, most_new: int, most_deleted: int) -> Plan:
        """Both limits are in Pods, and are rounded up to a whole replica."""
        pods = self._observed.workers.get(self._group.group_name, [])
        if self._group.suspend:
            self._plan.remove(pods, "its group is suspended")
        else:
            existing = self._replicas([pod for pod in pods if not self._observed.is_stuck(pod)])
            kept = self._shrink([replica for replica in existing if not self._condemn(replica)])
            self._grow(existing, self._keep_one_short(kept), ceil(most_new / self._hosts))
        del self._plan.delete[max(most_deleted, self._hosts) :]
        return self._plan

    def _replicas(self, pods: Sequence[Pod]) -> list[Replica]:
        if self._hosts == 1:
            return [self._replica([pod], None) for pod in pods]
        by_name: dict[str, list[Pod]] = defaultdict(list)
        for pod in pods:
            by_name[pod.meta.labels.get(labels.REPLICA_NAME, "")].append(pod)
        # A nameless Pod is not ours to judge, unless it is from when the group had one host.
        nameless = [
            self._replica([pod], None) for pod in by_name.pop("", ()) if self._blueprint.is_outdated(pod)
        ]
        return nameless + [self._replica(members, name) for name, members in by_name.items()]

    def _replica(self, pods: Sequence[Pod], name: str | None) -> Replica:
        index = pods[0].meta.labels.get(labels.REPLICA_INDEX, "")
        ready = len(pods) == self._hosts and all(pod.serving for pod in pods)
        outdated = any(map(self._blueprint.is_outdated, pods))
        return Replica(pods, name, int(index) if index.isdecimal() else -1, ready, outdated)

    def _condemn(self, replica: Replica) -> bool:
        """Deletes the whole of a replica that is of no more use, and says whether it did."""
        if why := self._fault(replica):
            self._plan.remove(replica.pods, why)
        return bool(why)

    def _fault(self, replica: Replica) -> str | None:
        for pod in replica.pods:
            if pod.deleting:
                return "another Pod of its replica is going"
            if pod.name in self._named:
                return "it is in workersToDelete"
            if dead_pod_is_due(pod, self._plan, self._blueprint, self._observed, self._history):
                return "it is dead" if self._hosts == 1 else "a Pod of its replica is dead"
        is_unfinished = replica.name in self._history.unfinished and not replica.outdated
        if len(replica.pods) != self._hosts and not is_unfinished:
            return "its replica does not have numOfHosts Pods"
        return None

    def _shrink(self, live: list[Replica]) -> list[Replica]:
        """Deletes what is surplus, or due for a rolling update, and returns the rest."""
        old = [replica for replica in live if replica.outdated and self._rolls]
        current = [replica for replica in live if not (replica.outdated and self._rolls)]
        # Only the autoscaler knows which workers are idle.
        may_shrink = (
            not self._blueprint.spec.autoscaling or self._blueprint.cluster.settings.enable_random_pod_delete
        )
        if may_shrink and len(current) > self._desired:
            current = self._drop(current, len(current) - self._desired, SCALED_DOWN)
        if may_shrink and len(old) > self._desired:
            old = self._drop(old, len(old) - self._desired, SCALED_DOWN)
        if old and self._head_is_settled:
            must_stay_ready = self._desired - self._limits.unavailable
            spare = sum(replica.ready for replica in current + old) - must_stay_ready
            unready = sum(not replica.ready for replica in old)
            old = self._drop(old, unready + max(spare, 0), "its template changed")
        return current + old

    def _keep_one_short(self, live: list[Replica]) -> list[Replica]:
        """Keeps one replica of those that a refusal cut short: the quota that they hold may complete it."""
        short = [replica for replica in live if len(replica.pods) < self._hosts]
        fullest = max(short, key=lambda replica: (len(replica.pods), -replica.index), default=None)
        for replica in short:
            if replica is not fullest:
                self._plan.remove(replica.pods, "its replica could not be completed")
        return [replica for replica in live if len(replica.pods) == self._hosts or replica is fullest]

    def _drop(self, replicas: list[Replica], how_many: int, why: str) -> list[Replica]:
        ranked = sorted(replicas, key=Replica.worth)
        for replica in ranked[:how_many]:
            self._plan.remove(replica.pods, why)
        return ranked[how_many:]

    def _grow(self, existing: Sequence[Replica], kept: Sequence[Replica], most: int) -> None:
        for replica in [each for each in kept if len(each.pods) < self._hosts][:most]:
            has = {pod.meta.labels.get(labels.HOST_INDEX) for pod in replica.pods}
            members = self._members(replica.index, replica.name)
            self._plan.create += [each for each in members if each[labels.HOST_INDEX] not in has]
            most -= 1

        missing = self._desired - len(existing)
        if self._rolls and any(replica.outdated for replica in existing):
            current = sum(not replica.outdated for replica in kept)
            missing = min(missing + self._limits.surge, self._desired - current)
        taken = {replica.index for replica in existing}
        for index in islice((each for each in count() if each not in taken), max(min(missing, most), 0)):
            self._plan.create += self._members(index, None)

    def _members(self, index: int, name: str | None) -> Iterator[Mapping[str, str]]:
        if self._hosts == 1:
            yield {labels.REPLICA_INDEX: str(index)} if self._indexed else {}
            return
        name = name or f"{self._group.group_name[:57]}-{random_suffix()}"
        for host in range(self._hosts):
            yield {labels.REPLICA_INDEX: str(index), labels.REPLICA_NAME: name, labels.HOST_INDEX: str(host)}

    @property
    def _rolls(self) -> bool:
        return self._blueprint.spec.upgrade_strategy.type == "RollingUpdate"

    @property
    def _limits(self) -> RolloutLimits:
        # The autoscaler would count a surge as capacity that it asked for.
        spec = self._blueprint.spec
        return spec.upgrade_strategy.rolling_update.limits(self._desired, may_surge=not spec.autoscaling)

    @property
    def _head_is_settled(self) -> bool:
        """Without a head no worker is ready, and all would look free to replace."""
        head = self._observed.head
        return head is not None and head.serving and not self._blueprint.is_outdated(head)
