"""Each case says how it differs from a healthy running job on its own cluster."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from raycontroller.api.gates import DEFAULT_GATES
from raycontroller.api.rayjob import State
from raycontroller.api.resources import RAY_JOBS
from raycontroller.api.validation import parse_cluster, parse_job
from raycontroller.dashboard.jobs import JobInfo
from raycontroller.dashboard.transport import DashboardError, Head
from raycontroller.kube.objects import format_time, owner_reference
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.rayjob.children import job_cluster
from raycontroller.reconcilers.objects import Job, RayObject
from raycontroller.reconcilers.rayjob.cleanup import due_policy, submitter_expiry
from raycontroller.reconcilers.rayjob.machine import decide
from raycontroller.reconcilers.rayjob.metrics import GAUGES
from raycontroller.reconcilers.rayjob.observed import Observed
from raycontroller.reconcilers.rayjob.session import tied, with_tie
from raycontroller.reconcilers.rayjob.status import Report
from raycontroller.reconcilers.rayjob.view import View
from raycontroller.settings import Settings
from tests.job_specs import by_result, deletion_rule, ray_job
from tests.specs import ray_cluster, stored

NOW = datetime(2026, 1, 2, tzinfo=UTC)


def ago(seconds):
    return format_time(NOW - timedelta(seconds=seconds))


def ray_says(status, ended_ago=0):
    end = (NOW.timestamp() - ended_ago) * 1000
    return View("one", JobInfo(status=status, message=f"It is {status}", start_time=1, end_time=end))


def observed(spec=(), status=(), submitter=None, **changes):
    """`submitter` is whose program the Job runs, and whether that has succeeded."""
    manifest = stored(ray_job(**dict(spec)))
    manifest["status"] = {
        "jobDeploymentStatus": "Running",
        "jobStatus": "RUNNING",
        "jobId": "id",
        "rayClusterName": "job-abcde",
        "startTime": ago(1000),
        "rayClusterStatus": with_tie({}, tied("one"), {}, NOW),
        **dict(status),
    }
    resource = RayObject.decode(manifest)
    owned = stored(ray_cluster("job-abcde"), ownerReferences=[owner_reference(RAY_JOBS, resource.meta)])
    cluster = RayObject.decode(owned)
    ticket = {"ray.io/submitter-ticket": "t"} if submitter and submitter[0] == "ours" else {}
    healthy = Observed(
        resource,
        parse_job(manifest, DEFAULT_GATES),
        NOW,
        Settings(),
        cluster=cluster,
        cluster_facts=Cluster(cluster.meta, parse_cluster(owned, DEFAULT_GATES), Settings()),
        head=Head(cluster.key, "uid", "127.0.0.1", 8265),
        job=submitter and Job(replace(resource.meta, annotations=ticket), submitter[1]),
        answer=View("one", JobInfo(status="RUNNING")),
    )
    return replace(healthy, **changes)


OVERDUE = {"activeDeadlineSeconds": 10}
RETRY = {"backoffLimit": 1}
SPARE = {"disruptionBackoffLimit": 1}
SUSPEND = {"suspend": True, "shutdownAfterJobFinishes": True}
SILENT = {"status": {"jobStatusCheckFailureStartTime": ago(300)}, "answer": DashboardError("down")}
UNSUBMITTED = {"status": {"jobStatus": ""}, "answer": View("one")}
GRACE = "JobDeploymentStatusTransitionGracePeriodExceeded"

STEPS = {
    "a healthy job runs on": ({}, "Running", ""),
    "a failed submitter changes nothing": ({"submitter": ("ours", False)}, "Running", ""),
    "nor does one that ends early": ({"submitter": ("theirs", True)}, "Running", ""),
    "a deadline waits for Ray's first answer": ({"spec": OVERDUE, "answer": None}, "Running", ""),
    "a result beats a deadline": ({"spec": OVERDUE, "answer": ray_says("SUCCEEDED")}, "Complete", ""),
    "a result beats a suspension": ({"spec": SUSPEND, "answer": ray_says("SUCCEEDED")}, "Complete", ""),
    "a suspension beats a lost head": ({"spec": SUSPEND, "head": None}, "Suspending", ""),
    "a deadline is never retried": (
        {"spec": OVERDUE | RETRY | SPARE, "disrupted_at": NOW},
        "Failed",
        "DeadlineExceeded",
    ),
    "another session's job is not ours": (
        {"answer": ray_says("SUCCEEDED")._replace(session="two")},
        "Failed",
        "AppFailed",
    ),
    "a lost attempt is retried": ({"spec": RETRY, "head": None}, "Retrying", "AppFailed"),
    "but only so often": ({"spec": RETRY, "status": {"failed": 1}, "head": None}, "Failed", "AppFailed"),
    "silence is not retried": ({"spec": RETRY, **SILENT}, "Failed", "JobStatusCheckTimeoutExceeded"),
    "unless an eviction caused it": (
        {"spec": SPARE, "disrupted_at": NOW, **SILENT},
        "Retrying",
        "JobStatusCheckTimeoutExceeded",
    ),
    "an old eviction excuses nothing": (
        {"spec": SPARE, "disrupted_at": NOW - timedelta(hours=1), "answer": ray_says("FAILED")},
        "Failed",
        "AppFailed",
    ),
    "a stored result outlives the head": (
        {"status": {"jobStatus": "SUCCEEDED"}, "head": None, "answer": None},
        "Complete",
        "",
    ),
    "success does not wait for our submitter": (
        {"submitter": ("ours", None), "answer": ray_says("SUCCEEDED")},
        "Complete",
        "",
    ),
    "failure waits for its log": ({"submitter": ("ours", None), "answer": ray_says("FAILED")}, "Running", ""),
    "but not for long": (
        {"submitter": ("ours", None), "answer": ray_says("FAILED", 30)},
        "Failed",
        "AppFailed",
    ),
    "a user's submitter is waited for": (
        {"submitter": ("theirs", None), "answer": ray_says("SUCCEEDED", 299)},
        "Running",
        "",
    ),
    "until its grace is over": (
        {"submitter": ("theirs", None), "answer": ray_says("SUCCEEDED", 300)},
        "Complete",
        GRACE,
    ),
    "a submitter that ends without a job fails": (
        {"submitter": ("theirs", True), **UNSUBMITTED},
        "Failed",
        "AppFailed",
    ),
    "and so does a deleted one": (UNSUBMITTED, "Failed", "SubmissionFailed"),
}


@pytest.mark.parametrize(("case", "state", "reason"), STEPS.values(), ids=STEPS)
def test_the_step_of_a_running_job(case, state, reason):
    assert decide(observed(**case))[:2] == (state, reason)


def after_a_pass(seen):
    return replace(seen, resource=replace(seen.resource, status=Report(seen, decide(seen)).status([])))


INITIALIZING = {"jobDeploymentStatus": "Initializing", "jobStatus": ""}


@pytest.mark.parametrize("spec", [{}, OVERDUE, SUSPEND, {"preRunningDeadlineSeconds": 10} | RETRY])
@pytest.mark.parametrize("tie", [{}, {"rayClusterStatus": {}}], ids=["the user's", "KubeRay's"])
def test_a_job_that_another_submitter_ran_before_running_was_stored_gets_its_result(spec, tie):
    seen = observed(spec, INITIALIZING | tie, ("theirs", True), answer=ray_says("SUCCEEDED"))
    seen = after_a_pass(replace(seen, cluster=replace(seen.cluster, status={"state": "ready"})))
    assert (seen.state, seen.needs_ray) == (State.RUNNING, True)
    assert after_a_pass(seen).state == State.COMPLETE


@pytest.mark.parametrize(
    ("case", "expiry"),
    [
        ({"head": None, "answer": None}, NOW),
        ({"head": None, "answer": None, "status": {"jobStatus": ""}}, NOW),
        ({"answer": ray_says("FAILED", 300)}, None),
        ({"spec": OVERDUE}, None),
    ],
    ids=["lost", "lost before the submission", "failed in Ray", "being stopped"],
)
def test_another_submitter_is_ended_if_a_new_head_would_take_its_job_again(case, expiry):
    seen = after_a_pass(observed(submitter=("theirs", None), **case))
    assert (seen.state, submitter_expiry(seen)) == (State.FAILED, expiry)


@pytest.mark.parametrize(("case", "followed"), [(UNSUBMITTED, "mended"), ({}, "id")])
def test_an_interactive_id_can_be_changed_until_ray_has_its_job(case, followed):
    seen = observed({"submissionMode": "InteractiveMode", "jobId": "mended"}, **case)
    assert after_a_pass(seen).attempt.job_id == followed


@pytest.mark.parametrize(("edit", "state"), [({}, "Initializing"), ({"entrypoint": "edited"}, "Retrying")])
def test_a_waiting_sidecar_never_runs_what_was_edited_away(edit, state):
    spec, status = {"submissionMode": "SidecarMode"}, INITIALIZING | {"rayClusterStatus": {}}
    before = observed(spec, status)
    made = job_cluster(before.attempt, before.resource.spec["rayClusterSpec"], Settings())
    assert (
        decide(observed(spec | edit, status, cluster=RayObject.decode(stored(made)), answer=None)).state
        == state
    )


def finished(state, job_status, **spec):
    status = {"jobDeploymentStatus": state, "jobStatus": job_status, "endTime": ago(60)}
    return observed(spec, status | {"rayClusterStatus": {}})


STAGES = {
    "deletionRules": [
        deletion_rule("DeleteWorkers", 0),
        deletion_rule("DeleteCluster", 60),
        deletion_rule("DeleteSelf", 61),
        deletion_rule("DeleteWorkers", 0, jobDeploymentStatus="Failed"),
    ]
}
BY_RESULT = by_result("DeleteWorkers", "DeleteCluster")
DELETES_SELF = Settings(delete_rayjob_after_job_finishes=True)


@pytest.mark.parametrize(
    ("seen", "policy"),
    [
        (finished("Complete", "SUCCEEDED"), "DeleteNone"),
        (finished("Complete", "SUCCEEDED", deletionStrategy=STAGES), "DeleteCluster"),
        (finished("Failed", "STOPPED", deletionStrategy=STAGES), "DeleteWorkers"),
        (finished("Complete", "STOPPED", deletionStrategy=BY_RESULT), "DeleteWorkers"),
        (finished("Failed", "", deletionStrategy=BY_RESULT), "DeleteCluster"),
        (finished("Failed", "", shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=61), "DeleteNone"),
        (replace(finished("Failed", "", shutdownAfterJobFinishes=True), settings=DELETES_SELF), "DeleteSelf"),
    ],
)
def test_the_strongest_policy_that_is_due_applies(seen, policy):
    assert due_policy(seen) == policy


def test_a_new_attempt_keeps_nothing_of_the_last_but_the_counters():
    seen = observed(
        status={"jobDeploymentStatus": "Retrying", "failed": 1, "reason": "AppFailed"}, cluster=None
    )
    status = Report(seen, decide(seen)).status([])
    assert not status.keys() & {"jobId", "jobStatus", "rayClusterName", "rayClusterStatus", "reason"}
    assert (status.get("jobDeploymentStatus", State.NEW), status["failed"]) == (State.NEW, 1)


@pytest.mark.parametrize(
    ("spec", "state", "retries"), [(RETRY, "Failed", "1"), ({"backoffLimit": 2}, "Retrying", "1")]
)
def test_the_duration_metric_covers_the_attempt_that_ended(spec, state, retries):
    seen = observed(spec, {"failed": 1}, answer=ray_says("FAILED"))
    assert [gauge.sample(after_a_pass(seen).resource) for gauge in GAUGES] == [
        ({}, 1),
        ({"deployment_status": state}, 1),
        ({"job_deployment_status": state, "retry_count": retries}, 1000),
    ]
