"""What users do with each kind. Each lifecycle ends with a deletion. A recording finds its writes."""

from collections.abc import Iterator

from e2e.faults.manifests import cluster, cron, group, head, job, service
from e2e.faults.steps import (
    NAME,
    SERVES,
    Goal,
    Lifecycle,
    Step,
    applying,
    autoscale_down,
    both,
    crashing,
    ending_jobs,
    exactly,
    jobs_are,
    naming_pending_cluster,
    own_pods,
    recreating,
    restart_ray,
    shows,
    usual_goal,
)
from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_CRON_JOBS, RAY_JOBS, RAY_SERVICES
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import GATEWAYS, HTTP_ROUTES
from tests.job_specs import by_result, selector
from tests.service_specs import incremental

_NO_CLUSTER = exactly(0, RAY_CLUSTERS)


def _edits(name: str, **manifests: Manifest) -> Lifecycle:
    return Lifecycle(name, [applying(step.replace("_", "-"), each) for step, each in manifests.items()])


def _clusters() -> Iterator[Lifecycle]:
    small, whole = cluster(group()), usual_goal(cluster())
    yield _edits(
        "cluster-scale", create=small, grow=cluster(group(replicas=3)), shrink=cluster(group(replicas=2))
    )
    yield _edits(
        "cluster-groups",
        create=small,
        add=cluster(group(), group("hosts", numOfHosts=2)),
        grow=cluster(group(suspend=True), group("hosts", numOfHosts=2, replicas=2)),
        remove=small,
    )
    yield _edits("cluster-suspend", create=small, suspend=cluster(group(), suspend=True), resume=small)
    for name, strategy in (("cluster-roll", "RollingUpdate"), ("cluster-replace", "Recreate")):
        old, new = (
            cluster(group(version=each, replicas=2), head=head(each), upgradeStrategy={"type": strategy})
            for each in (1, 2)
        )
        yield _edits(name, create=old, upgrade=new, roll_back=old)
    budget = {"podDisruptionBudget": {"maxUnavailable": 1}}
    yield _edits(
        "cluster-children",
        create=cluster(group(**budget), head=head(enableIngress=True)),
        trim=cluster(group(), headServiceAnnotations={"example.com/team": "ml"}),
    )
    autoscaled = cluster(group(replicas=2), enableInTreeAutoscaling=True)
    yield Lifecycle(
        "cluster-autoscale", [applying("create", autoscaled), Step("shrink", autoscale_down, whole)]
    )
    crashes = [Step(f"crash-{role}", crashing(role), whole) for role in (labels.WORKER, labels.HEAD)]
    yield Lifecycle("cluster-crash", [applying("create", small), *crashes, recreating(small)])
    yield _edits("cluster-redis", create=cluster(gcsFaultToleranceOptions={"redisAddress": "redis:6379"}))


def _jobs() -> Iterator[Lifecycle]:
    def start(name: str, manifest: Manifest) -> Step:
        return applying(name, manifest, runs=1)

    def succeed(goal: Goal = _NO_CLUSTER, failed: int = 0) -> Step:
        return Step("succeed", ending_jobs("SUCCEEDED"), both(jobs_are("Complete", failed=failed), goal))

    retry = Step("retry", ending_jobs("FAILED"), jobs_are("RUNNING", failed=1), runs=1)
    fail = Step("fail", ending_jobs("FAILED"), both(jobs_are("Failed", failed=2), _NO_CLUSTER))
    yield Lifecycle("job-retry", [start("create", job(backoffLimit=1)), retry, fail])
    for name, mode in (("job-submitter", "K8sJobMode"), ("job-sidecar", "SidecarMode")):
        retried = job(submissionMode=mode, backoffLimit=1)
        yield Lifecycle(name, [start("create", retried), retry, succeed(failed=1)])
    running, suspended = (job(submissionMode="K8sJobMode", suspend=each) for each in (False, True))
    yield Lifecycle(
        "job-suspend", [start("create", running), applying("suspend", suspended), start("resume", running)]
    )
    lose = Step("restart-ray", restart_ray, both(jobs_are("Failed", failed=1), _NO_CLUSTER))
    yield Lifecycle("job-lost", [start("create", job()), lose, recreating(job(), runs=1)])

    tidy = job(
        group(), shutdownAfterJobFinishes=None, deletionStrategy=by_result("DeleteWorkers", "DeleteSelf")
    )
    only_the_head = succeed(lambda history: len(own_pods(history)) == 1)
    vanish = Step("fail", ending_jobs("FAILED"), both(jobs_are(), _NO_CLUSTER))
    yield Lifecycle("job-cleanup", [start("create", tidy), only_the_head, recreating(tidy, runs=1), vanish])

    guest = job(clusterSelector=selector(), rayClusterSpec=None, shutdownAfterJobFinishes=None)
    cancel = Step("cancel", lambda scene: scene.world.delete(RAY_JOBS, NAME), jobs_are())
    share = applying("create", cluster(name="shared"))
    yield Lifecycle(
        "job-shared",
        [share, start("submit", guest), cancel, start("resubmit", guest), succeed(exactly(1, RAY_CLUSTERS))],
    )


def _services() -> Iterator[Lifecycle]:
    first = service()
    yield _edits("service-suspend", create=first, suspend=service(suspend=True), resume=first)
    yield _edits(
        "service-upgrade",
        create=service(group()),
        scale=service(group(replicas=2)),
        upgrade=service(group(replicas=2), version=2, app="models:new"),
    )
    create, rolled_back = applying("create", first), shows(RAY_SERVICES, "Degraded", "ApplicationRolledBack")
    deploy = applying("deploy", service(app="models:new"))
    roll_back = applying("roll-back", service(app="broken:app"), both(SERVES, rolled_back))
    yield Lifecycle("service-deploy", [create, deploy, roll_back, recreating(first)])
    stuck = shows(RAY_SERVICES, "UpgradeInProgress", "DEPLOY_FAILED")
    stall = applying("stall", service(version=2, app="broken:app"), stuck)
    yield Lifecycle("service-revert", [create, stall, applying("revert", first)])

    held, manual = shows(RAY_SERVICES, "AwaitingPromotion"), {"upgradeStrategy": {"promotion": "Manual"}}
    yield Lifecycle(
        "service-promote",
        [
            applying("create", service(**manual)),
            applying("hold", service(version=2, **manual), held),
            Step("abort", naming_pending_cluster(labels.ABORT), SERVES),
            applying("hold-again", service(version=3, **manual), held),
            Step("promote", naming_pending_cluster(labels.PROMOTE), SERVES),
        ],
    )

    gateway = (GATEWAYS, HTTP_ROUTES)
    old, new = (service(version=each, upgradeStrategy=incremental(surge=100)) for each in (1, 2))
    yield Lifecycle("service-shift", [applying("create", old), applying("upgrade", new)], gateway)
    canary = incremental(promotion="Manual", holdAtPercent=50)
    old, new = (service(version=each, upgradeStrategy=canary) for each in (1, 2))
    yield Lifecycle(
        "service-canary",
        [applying("create", old), applying("hold", new, held), applying("roll-back", old)],
        gateway,
    )


def _cron_jobs() -> Iterator[Lifecycle]:
    def tick(name: str, goal: Goal, runs: int = 1) -> Step:
        return Step(name, lambda scene: scene.cron.tick(), goal, runs)

    first, limit = tick("tick", jobs_are("RUNNING")), {"successfulJobsHistoryLimit": 1}
    yield Lifecycle(
        "cron-allow",
        [
            applying("create", cron(**limit)),
            first,
            tick("tick-again", jobs_are("RUNNING", "RUNNING")),
            Step("prune", ending_jobs("SUCCEEDED"), both(jobs_are("Complete"), _NO_CLUSTER)),
        ],
    )
    waits = shows(RAY_CRON_JOBS, "Ready", "JobAlreadyActive")
    takes_turn = both(jobs_are("Complete", "RUNNING"), exactly(1, RAY_CLUSTERS))
    yield Lifecycle(
        "cron-forbid",
        [
            applying("create", cron(concurrencyPolicy="Forbid")),
            first,
            tick("wait", waits, runs=0),
            Step("catch-up", ending_jobs("SUCCEEDED"), takes_turn, runs=1),
        ],
    )
    replacing = cron(concurrencyPolicy="Replace")
    yield Lifecycle("cron-replace", [applying("create", replacing), first, tick("replace", first.goal)])
    suspended = cron(suspend=True)
    yield Lifecycle(
        "cron-suspend",
        [
            applying("create", cron()),
            applying("suspend", suspended),
            tick("miss", usual_goal(suspended), runs=0),
            applying("resume", cron(), first.goal, runs=1),
            recreating(cron()),
        ],
    )


LIFECYCLES = {each.name: each for kind in (_clusters, _jobs, _services, _cron_jobs) for each in kind()}
