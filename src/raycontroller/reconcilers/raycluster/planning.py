"""Decides which of a cluster's Pods to create and delete. No I/O and no clock."""

from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.conditions import REPLICA_FAILURE
from raycontroller.reconcilers.raycluster.history import History
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.reconcilers.raycluster.plan import Plan
from raycontroller.reconcilers.raycluster.scaling import GroupPlanner, dead_pod_is_due
from raycontroller.runtime.conditions import is_true

PODS_PER_PASS = 256
"""A pass creates and deletes about this many. Its own writes queue the next, behind other clusters."""


def plan_pods(blueprint: Blueprint, observed: Observed, history: History) -> list[Plan]:
    if observed.head is None and observed.head_is_final:
        return []
    if blueprint.spec.upgrade_strategy.type == "Recreate" and (plan := _recreate(blueprint, observed)):
        return [plan]

    groups = blueprint.spec.worker_group_specs
    # After a refusal, such as a full quota, one Pod is enough to find out whether it still holds.
    refused = is_true(observed.resource.status, REPLICA_FAILURE)
    share = max(PODS_PER_PASS // (len(groups) or 1), 8)
    removed = [
        pod for name, pods in observed.workers.items() if name not in blueprint.worker_hashes for pod in pods
    ]
    head = _head(blueprint, observed, history)
    workers = [
        GroupPlanner(blueprint, observed, history, each).plan(share, probing=refused) for each in groups
    ]
    # New workers could not join, and would take the quota that the next head needs.
    if not head.create and (head.delete or all(pod.deleting for pod in observed.heads)):
        for plan in workers:
            plan.create.clear()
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


def _recreate(blueprint: Blueprint, observed: Observed) -> Plan | None:
    outdated = [pod for pod in observed.pods if blueprint.is_outdated(pod)]
    if all(observed.is_stuck(pod) and not pod.is_head for pod in outdated):
        return None
    if all(pod.deleting for pod in outdated):
        return Plan()
    # The outdated Pods go last, since they are the only record that the others must go too.
    current = [pod for pod in observed.pods if not blueprint.is_outdated(pod) and not pod.deleting]
    return _bounded(Plan().remove(current or outdated, "the spec changed, and the strategy is Recreate"))


def _bounded(plan: Plan) -> Plan:
    del plan.delete[PODS_PER_PASS:]
    return plan
