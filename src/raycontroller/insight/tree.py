"""A live resource and its descendants, each with a few words on its state."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from raycontroller.api.rayjob import FINISHED
from raycontroller.api.resources import RAY_CLUSTERS, RAY_CRON_JOBS, RAY_JOBS, RAY_SERVICES
from raycontroller.api.validation import InvalidSpec
from raycontroller.api.validation.cronjob import parse_cron_job
from raycontroller.insight.blockers import Judge, is_stale
from raycontroller.insight.family import Family
from raycontroller.kube.objects import format_time
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.readiness import first_cause
from raycontroller.reconcilers.raycronjob.planning import plan_tick
from raycontroller.reconcilers.rayservice.conditions import READY
from raycontroller.reconcilers.rayservice.roles import ACTIVE, PENDING, Roles
from raycontroller.runtime.conditions import is_true

MOST_ALIKE = 5
"""Beyond so many siblings of one kind and state, a drawing counts them."""


@dataclass(frozen=True)
class Node:
    kind: str
    name: str
    state: str = ""
    detail: str = ""
    children: Sequence[Node] = field(default_factory=list)


type _Summary = tuple[str, str, list[Node]]
"""A resource's state, detail and children."""


def grow(family: Family, judge: Judge, role: str = "") -> Node:
    by_kind = {RAY_CLUSTERS: _cluster, RAY_JOBS: _job, RAY_SERVICES: _service, RAY_CRON_JOBS: _cron_job}
    resource = family.resource
    state, detail, children = by_kind[family.kind](family, judge)
    remarks = (role, detail, "paused" * resource.paused, "status is stale" * is_stale(family))
    services = [Node("Service", each["metadata"]["name"]) for each in family.services]
    state = "Terminating" if resource.deleting else state
    return Node(family.kind.kind, resource.name, state, ", ".join(filter(None, remarks)), services + children)


def draw(node: Node) -> Iterator[str]:
    words = "  ".join(filter(None, (f"{node.kind}/{node.name}" if node.kind else node.name, node.state)))
    yield f"{words}  ({node.detail})" if node.detail else words
    children = list(_abridged(node.children))
    for child in children:
        first, rest = ("└─ ", "   ") if child is children[-1] else ("├─ ", "│  ")
        for number, line in enumerate(draw(child)):
            yield (rest if number else first) + line


def _abridged(nodes: Sequence[Node]) -> Iterator[Node]:
    """Many ready Pods become one line. Of many other Pods or jobs that are alike, the first few stay."""
    sizes, seen = Counter((each.kind, each.state) for each in nodes), Counter[tuple[str, str]]()
    for node in nodes:
        alike = node.kind, node.state
        seen[alike] += 1
        if sizes[alike] <= MOST_ALIKE or node.kind not in ("Pod", RAY_JOBS.kind):
            yield node
        elif alike == ("Pod", "Ready"):
            if seen[alike] == 1:
                yield Node("", f"{sizes[alike]} Pods", node.state)
        elif seen[alike] < MOST_ALIKE:
            yield node
        elif seen[alike] == MOST_ALIKE:
            yield Node("", f"{sizes[alike] - MOST_ALIKE + 1} more {node.kind}s", node.state)


def _cluster(family: Family, judge: Judge) -> _Summary:
    observed, facts = family.as_cluster(judge.now), family.facts(judge.settings)
    blueprint = Blueprint(facts) if facts else None
    desired = (
        {group.group_name: group.desired_pods for group in facts.spec.worker_group_specs} if facts else {}
    )
    children = _pods(observed.heads, blueprint, "head")
    for name in {**desired, **observed.workers}:
        pods, wanted = observed.workers.get(name, []), 0 if observed.suspending else desired.get(name, 0)
        ready = sum(pod.serving for pod in pods)
        children.append(Node("Group", name, f"{ready}/{wanted} ready", children=_pods(pods, blueprint)))
    if observed.suspending:
        return "Suspending" if observed.awaited else "Suspended", "", children
    is_ready = facts is not None and first_cause(facts.spec, observed, failures=()) is None
    outdated = sum(map(blueprint.is_outdated, observed.pods)) if blueprint else 0
    return "Ready" if is_ready else "NotReady", f"{outdated} outdated" if outdated else "", children


def _pods(pods: Sequence[Pod], blueprint: Blueprint | None = None, role: str = "") -> list[Node]:
    def node(pod: Pod) -> Node:
        state, detail = pod.state.trouble or ("Ready" if pod.state.ready else "NotReady", "")
        remarks = (role, "outdated" if blueprint and blueprint.is_outdated(pod) else "", detail)
        return Node(
            "Pod", pod.name, "Terminating" if pod.deleting else state, ", ".join(filter(None, remarks))
        )

    return [node(pod) for pod in sorted(pods, key=lambda pod: (pod.serving, pod.name))]


def _job(family: Family, judge: Judge) -> _Summary:
    resource, status = family.resource, family.resource.status
    children = [
        grow(each, judge, "" if resource.controls(each.resource) else "selected") for each in family.children
    ]
    if job := family.submitter:
        outcome = {None: "Active", True: "Complete", False: "Failed"}[job.succeeded]
        # The Pod of a Job that is complete has ended, which is no fault.
        pods = _pods([pod for pod in family.pods if job.controls(pod) and not job.succeeded])
        children.append(Node("Job", job.name, outcome, "submitter", pods))
    state = status.get("jobDeploymentStatus") or "New"
    ended = f" at {status['endTime']}" if state in FINISHED and "endTime" in status else ""
    return state, f"Ray job {status['jobStatus']}{ended}" if status.get("jobStatus") else "", children


def _service(family: Family, judge: Judge) -> _Summary:
    status, children = family.resource.status, []
    roles = Roles.of(status)
    slots = {roles.active: ("active", ACTIVE), roles.pending: ("pending", PENDING)}
    for child in reversed(family.children):
        role, slot = slots.get(child.resource.name, ("retiring", ""))
        reported = status.get(slot, {})
        if roles.upgrading and "trafficRoutedPercent" in reported:
            role += f", {reported['trafficRoutedPercent']}% of traffic"
        applications = [
            Node("Application", name, each.get("status", ""), each.get("message", ""))
            for name, each in reported.get("applicationStatuses", {}).items()
        ]
        node = grow(child, judge, role)
        children.append(replace(node, children=[*applications, *node.children]))
    state = "Suspended" if family.resource.spec.get("suspend") else "NotReady"
    endpoints = f"endpoints: {status.get('numServeEndpoints', 0)}"
    return "Ready" if is_true(status, READY) else state, endpoints, children


def _cron_job(family: Family, judge: Judge) -> _Summary:
    jobs = [grow(each, judge) for each in family.children]
    try:
        spec, schedule = parse_cron_job(family.resource.manifest, judge.settings.gates)
    except InvalidSpec as invalid:
        return invalid.reason, "", jobs
    plan = plan_tick(spec, schedule, family.as_cron_job(judge.now))
    return plan.ready.reason, f"next tick at {format_time(plan.next_tick)}" if plan.next_tick else "", jobs
