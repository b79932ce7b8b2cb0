"""What an edit does to a RayCluster's Pods, found by running the operator's planner until it rests."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import NamedTuple

from raycontroller.api import labels
from raycontroller.api.validation import InvalidSpec
from raycontroller.insight.edits import Change
from raycontroller.insight.family import Family
from raycontroller.insight.forecast.effects import Action, Effect, Situation, counted, own_pods
from raycontroller.kube.objects import Owner
from raycontroller.manifests.hashes import TEMPLATE_HASH
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod, PodState
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.history import History
from raycontroller.reconcilers.raycluster.holding import may_hold
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.reconcilers.raycluster.planning import plan_pods
from raycontroller.reconcilers.raycluster.scaling import SCALED_DOWN, GroupPlanner

_READY = PodState(running=True, ready=True)


class _Size(NamedTuple):
    pods: int
    workers_to_delete: Sequence[str] = ()


def cluster_effects(situation: Situation) -> Iterator[Effect]:
    return ClusterForecast(situation, situation.family, lambda resource: resource).effects()


@dataclass(frozen=True)
class ClusterForecast:
    situation: Situation
    cluster: Family
    cluster_for: Callable[[RayObject], RayObject]
    """What the cluster is under a version of the edited resource, which may be its owner."""
    _blueprints: dict[int, Blueprint] = field(default_factory=dict)
    """By the identity of a version, which the edit keeps alive. Every group asks about the same ones."""

    def effects(self) -> Iterator[Effect]:
        edit = self.situation.edit
        old, new = map(self._observe, (edit.before, edit.after))
        # A paused cluster has not followed its spec, so its Pods tell where it starts from.
        was_suspended = old.wants_suspension and not (edit.before.paused and old.pods)
        if new.wants_suspension != was_suspended:
            causes = edit.causes(lambda it: self._observe(it).wants_suspension)
            if new.wants_suspension:
                yield Effect(
                    Action.STOP, "It is suspended, and loses all Pods", causes, own_pods(self.cluster)
                )
            else:
                pods = 1 + sum(
                    each.desired_pods for each in self._blueprint(edit.after).spec.worker_group_specs
                )
                yield Effect(Action.SCALE, f"It is resumed, and gets {counted(pods)}", causes)
        elif not new.wants_suspension:
            blueprint = self._blueprint(edit.after)
            deleted = _deletions(new, blueprint)
            yield from self._of_group(None, new.heads, deleted, blueprint)
            for name in {**blueprint.worker_hashes, **new.workers}:
                yield from self._of_group(name, new.workers.get(name, []), deleted, blueprint)

    def _observe(self, version: RayObject) -> Observed:
        cluster = replace(self.cluster, resource=self.cluster_for(version))
        observed = cluster.as_cluster(self.situation.now)
        if may_hold(cluster.resource):
            with suppress(InvalidSpec):
                observed = cluster.as_held(self._blueprint(version), observed.now)
        return replace(observed, labelled=self._pods)

    @cached_property
    def _pods(self) -> Sequence[Pod]:
        """Those that KubeRay made count as built from the spec before the edit."""

        def stamped(pod: Pod) -> Pod:
            if TEMPLATE_HASH in pod.meta.annotations:
                return pod
            stamp = {TEMPLATE_HASH: self._blueprint(self.situation.edit.before).hash_for(pod) or ""}
            return replace(pod, meta=replace(pod.meta, annotations={**pod.meta.annotations, **stamp}))

        try:
            return [stamped(pod) for pod in self.cluster.pods]
        except InvalidSpec:
            return self.cluster.pods

    def _blueprint(self, version: RayObject) -> Blueprint:
        if id(version) not in self._blueprints:
            self._blueprints[id(version)] = Blueprint.of(self.cluster_for(version), self.situation.settings)
        return self._blueprints[id(version)]

    def _of_group(
        self, name: str | None, pods: list[Pod], deleted: dict[str, str], blueprint: Blueprint
    ) -> Iterator[Effect]:
        """No name stands for the head."""
        who = "The head" if name is None else f"Group {name}"
        edit, size = self.situation.edit, partial(self._size, name)
        kept = [pod for pod in pods if not pod.deleting and pod.name not in deleted]
        # The first of these are replaced, so those that the new size takes away come last.
        named = size(edit.after).workers_to_delete
        going = sorted(
            (pod.name for pod in pods if pod.name in deleted),
            key=lambda it: (deleted[it] == SCALED_DOWN, it in named, it),
        )
        desired = size(edit.after).pods
        missing = max(desired - len(kept), 0)
        restarted, removed = going[:missing], going[missing:]
        try:
            earlier = len(pods) if edit.before.paused else size(edit.before).pods
        except InvalidSpec:
            earlier = len(pods)

        @cache
        def template_causes() -> list[Change]:
            return list(edit.causes(partial(self._template, name)))

        if restarted:
            message = f"{who} restarts {counted(len(restarted))}: {deleted[restarted[0]]}"
            yield Effect(Action.RESTART, message, template_causes(), restarted)
        if removed:
            message = f"{who} loses {counted(len(removed))}: {deleted[removed[0]]}"
            yield Effect(Action.SCALE, message, edit.causes(size), removed)
        if (added := missing - len(restarted)) and desired > earlier:
            yield Effect(Action.SCALE, f"{who} gains {counted(added)}", edit.causes(size))
        if desired < min(earlier, len(kept)):
            message = f"{who} keeps its {counted(len(kept))}, since only the autoscaler removes workers"
            yield Effect(Action.IN_PLACE, message, edit.causes(size))
        if outdated := sum(map(blueprint.is_outdated, kept)):
            message = (
                f"{who} keeps {counted(outdated)} on an old template, as no upgradeStrategy replaces them"
            )
            yield Effect(Action.IN_PLACE, message, template_causes())

    def _size(self, name: str | None, version: RayObject) -> _Size:
        if name is None:
            return _Size(1)
        for group in self._blueprint(version).spec.worker_group_specs:
            if group.group_name == name:
                return _Size(group.desired_pods, group.scale_strategy.workers_to_delete)
        return _Size(0)

    def _template(self, name: str | None, version: RayObject) -> object:
        """What decides whether its Pods are replaced."""
        blueprint = self._blueprint(version)
        strategy = blueprint.spec.upgrade_strategy.type
        if strategy == "Recreate":
            return {pod.name for pod in self._one_of_each() if blueprint.is_outdated(pod)}
        own = blueprint.head_hash if name is None else blueprint.worker_hashes.get(name)
        return own, strategy == "RollingUpdate"

    def _one_of_each(self) -> list[Pod]:
        """One Pod for each template that is in use."""
        by_hash = {pod.meta.annotations.get(TEMPLATE_HASH): pod for pod in self._pods}
        return list(by_hash.values())


def _deletions(observed: Observed, blueprint: Blueprint) -> dict[str, str]:
    """The reason for each Pod that would go, by its name. Pods that die or end anyway are no part of it."""
    strategy = blueprint.spec.upgrade_strategy
    # The pace of a rolling update does not change where it ends.
    at_once = strategy.rolling_update.model_copy(update={"max_unavailable": "100%", "max_surge": 0})
    hurried = {"upgrade_strategy": strategy.model_copy(update={"rolling_update": at_once})}
    blueprint = Blueprint(replace(blueprint.cluster, spec=blueprint.spec.model_copy(update=hurried)))
    pods = [
        Pod(pod.meta, _READY if pod.is_head else pod.state._replace(death=None))
        for pod in observed.pods
        if not pod.deleting
    ]
    deleted: dict[str, str] = {}
    while True:
        observed = Observed(observed.resource, pods, observed.now)
        plans = plan_pods(blueprint, observed, History())
        if any(plan.create and plan.group is blueprint.cluster.head for plan in plans):
            pods = [*pods, _new_head(observed.resource)]
            continue
        if plans and not any(plan.delete for plan in plans):
            # We create no workers, so groups that lack some would use up every pass.
            groups = blueprint.spec.worker_group_specs
            planners = (GroupPlanner(blueprint, observed, History(), group) for group in groups)
            plans = [planner.plan(most_new=0, most_deleted=len(pods)) for planner in planners]
        going = {pod.name: why for plan in plans for pod, why in plan.delete}
        if not going:
            return deleted
        deleted |= going
        pods = [pod for pod in pods if pod.name not in going]


def _new_head(cluster: RayObject) -> Pod:
    owner = Owner("", "", cluster.name, cluster.meta.uid)
    tags = {labels.NODE_TYPE: labels.HEAD}
    return Pod(replace(cluster.meta, name="", labels=tags, annotations={}, owner=owner, deleted=None), _READY)
