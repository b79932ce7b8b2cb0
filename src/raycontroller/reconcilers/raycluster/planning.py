"""Decides which of a cluster's Pods to create and delete. No I/O and no clock."""

from collections.abc import Iterator

from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.history import History
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.reconcilers.raycluster.plan import Plan
from raycontroller.reconcilers.raycluster.scaling import GroupPlanner, dead_pod_is_due

PODS_PER_PASS = 256
"""A pass creates and deletes about this many. Its own writes queue the next, behind other clusters."""

PROBES_PER_PASS = 8
"""How many refused groups try one replica in a pass, to learn whether a full quota, say, has room again."""

LEAST_SHARE = 8
"""However many groups share a pass, each one that gets a turn may create or delete this many Pods."""


def plan_pods(blueprint: Blueprint, observed: Observed, history: History) -> list[Plan]:
    if observed.head is None and observed.head_is_final:
        return []
    if blueprint.spec.upgrade_strategy.type == "Recreate" and (plan := _recreate(blueprint, observed)):
        return [plan]

    kept = {*blueprint.worker_hashes, *observed.hold.groups}
    removed = [pod for name, pods in observed.workers.items() if name not in kept for pod in pods]
    head = _head(blueprint, observed, history)
    # New workers could not join, and would take the quota that the next head needs.
    has_head = bool(head.create) or not (head.delete or all(pod.deleting for pod in observed.heads))
    workers = _workers(blueprint, observed, history, may_grow=has_head)
    return [head, *workers, _bounded(Plan().remove(removed, "its group was removed"))]


def plan_teardown(observed: Observed, why: str) -> Plan:
    """The head goes first: without it, workers have nothing to wait for."""
    return _bounded(Plan().remove(sorted(observed.pods, key=lambda pod: not pod.is_head), why))


def _head(blueprint: Blueprint, observed: Observed, history: History) -> Plan:
    plan, head = Plan(blueprint.spec.head_group_spec), observed.head
    # Even a terminating head may still run, on a node that is cut off. There must never be two.
    if head is None and observed.foreign_head is None:
        plan.create.append({})
    elif head is None or len(observed.heads) > 1:
        pass
    elif dead_pod_is_due(head, plan, blueprint, observed, history):
        plan.remove([head], "it is dead")
    elif blueprint.spec.upgrade_strategy.type == "RollingUpdate" and blueprint.is_outdated(head):
        plan.remove([head], "its template changed")
    return plan


def _workers(blueprint: Blueprint, observed: Observed, history: History, *, may_grow: bool) -> Iterator[Plan]:
    """Shares out a pass among the groups. The smallest go first, so that none waits for a large one."""
    groups = {group.group_name: group for group in blueprint.spec.worker_group_specs}
    sizes = {name: len(observed.workers.get(name, ())) for name in groups}
    resizing = sum(sizes[name] != group.desired_pods for name, group in groups.items())
    share = max(PODS_PER_PASS // (resizing or 1), LEAST_SHARE)

    def plan(name: str, most_new: int) -> Plan:
        planner = GroupPlanner(blueprint, observed, history, groups[name])
        return planner.plan(most_new=most_new if may_grow else 0, most_deleted=share)

    # Refused groups have an allowance of their own, so that they never use up that of the others.
    room, probes = PODS_PER_PASS, PROBES_PER_PASS
    for name in history.refused:
        if name in groups and room > 0:
            yield (planned := plan(name, 1 if probes else 0))
            room, probes = room - planned.size, probes - bool(planned.create)
    room = PODS_PER_PASS
    for name in sorted(groups, key=sizes.__getitem__):
        if name not in history.refused and room > 0:
            yield (planned := plan(name, share))
            room -= planned.size


def _recreate(blueprint: Blueprint, observed: Observed) -> Plan | None:
    outdated = [pod for pod in observed.pods if blueprint.is_outdated(pod)]
    if all(map(observed.is_given_up, outdated)):
        return None
    if all(pod.deleting for pod in outdated):
        return Plan()
    # The outdated Pods go last, since they are the only record that the others must go too.
    current = [pod for pod in observed.pods if not blueprint.is_outdated(pod) and not pod.deleting]
    return _bounded(Plan().remove(current or outdated, "the spec changed, and the strategy is Recreate"))


def _bounded(plan: Plan) -> Plan:
    del plan.delete[PODS_PER_PASS:]
    return plan
