"""The result is Ray's, and the entrypoint never runs again behind the user's back."""

import pytest

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS
from raycontroller.kube.resources import PODS, SECRETS
from tests.fake_ray import dashboard as faults
from tests.integration.reconcilers.world import name_of, until
from tests.job_specs import selector
from tests.specs import cluster_spec, env, head_group

LONG_AGO = "2020-01-01T00:00:00Z"
EVICTED = [{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}]


async def test_a_job_that_succeeds_while_the_operator_is_down_ends_complete(job, world, operator):
    await job.run(activeDeadlineSeconds=600)
    await operator.stop()
    job.ray.jobs.end(job.id, ago=600)
    timers = {"startTime": LONG_AGO, "jobStatusCheckFailureStartTime": LONG_AGO}
    await world.patch(RAY_JOBS, job.name, {"status": timers}, "status")
    await operator.start()
    await job.status("Complete", jobStatus="SUCCEEDED", reason=None)


async def test_a_head_that_restarts_without_its_state_fails_the_attempt(job):
    await job.run()
    job.ray.restart()
    await job.status("Failed", reason="AppFailed", jobStatus="FAILED", says="lost: .*restarted")
    assert len(job.ray.jobs.runs) == 1


async def test_a_submission_that_no_operator_saw_is_not_repeated_in_the_next_session(job, operator):
    async def accept_and_hang(request, handler):
        if request.method == "POST":
            await handler(request)
        return await (faults.hang(request, handler) if job.ray.jobs.runs else handler(request))

    await job.share()
    job.ray.fault = accept_and_hang
    await job.create(clusterSelector=selector())
    await until(lambda: job.ray.jobs.runs)
    await operator.stop()
    await job.status("Running", jobStatus=None)
    job.ray.fault = None
    job.ray.restart()
    await operator.start()
    await job.status("Failed", says="lost")
    assert len(job.ray.jobs.runs) == 1


async def test_a_submission_whose_reply_is_lost_is_not_sent_again(job):
    await job.share()
    job.ray.fault = faults.only("POST", faults.lose_reply)
    await job.create(clusterSelector=selector())
    await job.status("Running", jobStatus="RUNNING")
    assert job.ray.count("POST") == 1


@pytest.mark.parametrize(("resource", "cause"), [(PODS, "head Pod"), (RAY_CLUSTERS, "was deleted")])
async def test_losing_the_head_or_the_cluster_fails_the_attempt_and_says_so(job, world, resource, cause):
    await job.run()
    await world.delete(resource, name_of(job.head) if resource == PODS else job.cluster)
    await job.status("Failed", reason="AppFailed", says=f"lost: .*{cause}")
    assert len(await world.list(RAY_CLUSTERS)) == (resource == PODS)


async def test_with_fault_tolerance_the_attempt_is_followed_to_the_next_head(job, world):
    tolerant = cluster_spec(workers=[], gcsFaultToleranceOptions={"redisAddress": "redis:6379"})
    await job.run(rayClusterSpec=tolerant)
    await world.delete(PODS, name_of(job.head))
    await job.status("Running", says="no running head")
    await world.start(await job.head_of(job.cluster, other_than=[job.head]), ip=job.ray.ip)
    job.ray.jobs.end(job.id)
    await job.status("Complete", jobStatusCheckFailureStartTime=None)
    assert len(job.ray.jobs.runs) == 1


async def test_an_eviction_spends_its_own_budget_first(job, world):
    async def evict():
        await world.set_pod_status(job.head, conditions=EVICTED)
        await world.delete(PODS, name_of(job.head))

    await job.run(disruptionBackoffLimit=1)
    await evict()
    await job.start_cluster()
    await job.status("Running", jobStatus="RUNNING", failed=0, disrupted=1)
    await evict()
    await job.status("Failed", failed=1, disrupted=1)


async def test_an_id_that_the_cluster_already_has_is_neither_taken_over_nor_stopped(job, operator):
    await job.share()
    job.ray.jobs.start("nightly")
    await job.create(clusterSelector=selector(), jobId="nightly")
    await job.status("Failed", reason="SubmissionFailed", jobStatus=None, says="already has a job")
    await operator.settle()
    assert job.ray.count("POST") == 0


async def test_a_job_that_ray_refuses_fails_with_rays_cause(job):
    await job.share()
    job.ray.fault = faults.only("POST", faults.answer(400, "Traceback:\nTypeError: no such field"))
    await job.create(clusterSelector=selector())
    await job.status("Failed", reason="SubmissionFailed", says="TypeError: no such field")


async def test_an_empty_entrypoint_is_no_success(job):
    await job.create(entrypoint=None)
    await job.start_cluster()
    await job.status("Failed", reason="SubmissionFailed", says="spec.entrypoint is empty")


async def test_a_dashboard_that_stays_silent_fails_the_job_without_a_retry(job, operator):
    await operator.start(rayjob_status_check_timeout_seconds=2)
    await job.run(backoffLimit=3)
    job.ray.fault = faults.answer(200, "<html>")
    await job.status("Running", says="not what Ray would send")
    await job.status("Failed", reason="JobStatusCheckTimeoutExceeded", failed=1)


async def test_a_hanging_dashboard_holds_no_worker(make_job, operator):
    await operator.start(reconcile_concurrency=1)
    stuck, healthy = make_job("stuck"), make_job("healthy")
    await stuck.share()
    stuck.ray.fault = faults.only("POST", faults.hang)
    await stuck.create(clusterSelector=selector())
    await until(lambda: stuck.ray.count("POST"))
    await healthy.run()
    healthy.ray.jobs.end(healthy.id)
    await healthy.status("Complete")
    assert stuck.ray.count("POST") == 1


async def test_a_running_job_that_kuberay_started_is_followed_and_not_submitted_again(job, world, operator):
    await job.run()
    await operator.stop()
    theirs = {"rayClusterStatus": {"conditions": None}, "conditions": None, "observedGeneration": None}
    await world.patch(RAY_JOBS, job.name, {"status": theirs}, "status")
    job.ray.restart()
    await operator.start()
    await job.status("Failed", says="no longer knows the job")
    assert len(job.ray.jobs.runs) == 1


@pytest.mark.parametrize(
    ("container", "fake"),
    [
        ({}, {"token": None}),
        ({}, {"token": None, "has_auth_route": False}),
        ({"env": env(RAY_AUTH_TOKEN="mine")}, {"token": "mine"}),
        ({"envFrom": [{"secretRef": {"name": "own"}}, {"configMapRef": {"name": "x"}}]}, {"token": "mine"}),
    ],
    ids=["auth off", "old Ray", "a token by value", "a token from envFrom"],
)
async def test_the_token_is_the_heads_and_is_sent_only_when_asked_for(job, world, container, fake):
    await world.create(SECRETS, {"metadata": {"name": "own"}, "stringData": {"RAY_AUTH_TOKEN": "mine\n"}})
    await job.create(rayClusterSpec=cluster_spec(head=head_group(container=container), workers=[]))
    await job.start_cluster(**fake)
    await job.status("Running", jobStatus="RUNNING")
    sent = {headers.get("X-Ray-Authorization") for _, _, headers in job.ray.requests}
    assert sent == {None, fake["token"] and "Bearer mine"}


async def test_no_edit_of_a_status_and_no_stray_pod_redirects_the_token(job, world, operator):
    await job.run()
    async with faults.FakeDashboard(token="any") as other:
        stray = {labels.CLUSTER: job.cluster, labels.NODE_TYPE: labels.HEAD}
        pod = {"metadata": {"name": "a", "labels": stray}, "spec": head_group()["template"]["spec"]}
        await world.start(await world.create(PODS, pod), ip=other.ip)
        await world.patch(RAY_JOBS, job.name, {"status": {"dashboardURL": f"{other.ip}:8265"}}, "status")
        await world.patch(RAY_CLUSTERS, job.cluster, {"status": {"head": {"podIP": other.ip}}}, "status")
        await operator.start()
        job.ray.jobs.end(job.id)
        await job.status("Complete")
        assert other.requests == []
