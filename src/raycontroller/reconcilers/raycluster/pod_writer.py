"""Carries out plans: several groups at once, with one Event for each kind of write."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from raycontroller.api import labels
from raycontroller.api.raycluster import WorkerGroupSpec
from raycontroller.informers.collection import BATCH_IN_FLIGHT, Batch, Collection
from raycontroller.kube.errors import Conflict
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.pods import head_pod, worker_pod
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster.history import History
from raycontroller.reconcilers.raycluster.plan import Plan
from raycontroller.runtime.events import Recorder
from raycontroller.runtime.failures import Failure
from raycontroller.runtime.tasks import together

_NAMES_IN_A_NOTE = 5
_IN_FLIGHT = 2 * BATCH_IN_FLIGHT
"""For all of a cluster's groups together. Below the connection's limit, so no other cluster queues."""


class PodFailure(Failure):
    """KubeRay names the same failure one way in an Event and another in the ReplicaFailure condition."""

    def __init__(self, action: str, noun: str, message: str) -> None:
        super().__init__(f"FailedTo{action}{noun}", action, message)
        self.condition_reason = "FailedDeleteAllPods" if noun == "PodCollection" else f"Failed{action}{noun}"


@dataclass
class PodWriter:
    """For one pass over one cluster."""

    pods: Collection[Pod]
    recorder: Recorder
    resource: RayObject
    history: History
    failures: list[Failure] = field(default_factory=list)
    written: int = 0
    """How many Pods it has created or deleted."""
    _conflict: Conflict | None = None
    _done: dict[tuple[str, str], dict[str, list[str]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )
    """Pod names, by action and noun, and then by the reason for the write."""

    async def carry_out(self, plans: Sequence[Plan], cluster: Cluster | None = None) -> None:
        """Collects `failures`. Without a cluster to build them from, no Pods are created."""
        earlier = len(self.failures)
        steps: list[Awaitable[object]] = []
        if cluster and await self._create_head(plans, cluster):
            workers = [plan for plan in plans if plan.create and plan.group is not cluster.head]
            steps += [self._create(plan, cluster) for plan in workers]
        steps += [self._delete(plan) for plan in plans if plan.delete]
        widest = min(max((plan.size for plan in plans), default=0), BATCH_IN_FLIGHT)
        await together(steps, at_once=_IN_FLIGHT // (widest or 1))
        # The first one goes into the status, which must not change with the order of the answers.
        self.failures[earlier:] = sorted(self.failures[earlier:], key=str)
        for (action, noun), by_reason in self._done.items():
            note = "; ".join(f"{_listed(names)}{why and ': '}{why}" for why, names in by_reason.items())
            self.recorder.normal(self.resource, f"{action}d{noun}", action, f"{action}d {note}")
        if self._conflict and not self.failures:
            raise self._conflict

    async def _create_head(self, plans: Sequence[Plan], cluster: Cluster) -> bool:
        """False if it was refused. Workers would then be of no use, and take the quota that it needs."""
        plan = next((plan for plan in plans if plan.create and plan.group is cluster.head), None)
        return plan is None or await self._create(plan, cluster)

    async def _create(self, plan: Plan, cluster: Cluster) -> bool:
        if isinstance(plan.group, WorkerGroupSpec):
            template, what = worker_pod(cluster, plan.group), f"a worker of group {plan.group.group_name}"
        else:
            template, what = head_pod(cluster), "the head"
        metadata = template["metadata"]
        manifests: list[Manifest] = [
            {**template, "metadata": {**metadata, "labels": {**metadata["labels"], **own}}}
            for own in plan.create
        ]
        asked = Counter(own[labels.REPLICA_NAME] for own in plan.create if labels.REPLICA_NAME in own)
        self.history.unfinished.update(asked)
        batch = await self.pods.create_all(manifests)
        made = Counter(pod.meta.labels.get(labels.REPLICA_NAME) for pod in batch.done)
        self.history.unfinished -= {name for name in asked if made[name] == asked[name]}
        if isinstance(plan.group, WorkerGroupSpec):
            self.history.note_created(plan.group.group_name, refused=batch.error is not None)
        self._note("Create", _noun(plan), batch, what, {})
        return batch.error is None

    async def _delete(self, plan: Plan) -> None:
        batch = await self.pods.delete_all([pod for pod, _ in plan.delete])
        self.history.note_deleted(batch.done, datetime.now(UTC))
        self._note("Delete", _noun(plan), batch, "a Pod", {pod.name: why for pod, why in plan.delete})

    def _note(self, action: str, noun: str, batch: Batch[Pod], what: str, reasons: dict[str, str]) -> None:
        self.written += len(batch.done)
        for pod in batch.done:
            self._done[action, noun][reasons.get(pod.name, "")].append(pod.name)
        if isinstance(batch.error, Conflict):
            self._conflict = batch.error
        elif batch.error:
            noun = "PodCollection" if noun == "Pod" else noun
            self.failures.append(PodFailure(action, noun, f"Cannot {action.lower()} {what}: {batch.error}"))


def _noun(plan: Plan) -> str:
    if plan.group is None:
        return "Pod"
    return "WorkerPod" if isinstance(plan.group, WorkerGroupSpec) else "HeadPod"


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_NAMES_IN_A_NOTE])
    more = len(names) - _NAMES_IN_A_NOTE
    return f"Pod {shown}" if len(names) == 1 else f"{len(names)} Pods ({shown}{', ...' if more > 0 else ''})"
