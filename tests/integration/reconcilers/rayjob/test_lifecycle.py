"""The states, from New to the end."""

import asyncio

import pytest

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS
from raycontroller.kube.resources import JOBS, PODS, SECRETS, SERVICES
from raycontroller.reconcilers.rayjob.view import POLL_SECONDS
from tests.integration.reconcilers.held_create import HeldCreate
from tests.integration.reconcilers.world import condition, label, until
from tests.job_specs import selector


async def test_a_job_runs_to_complete_and_then_costs_nothing(job, world, operator):
    states = await job.watch_states()
    await job.run(labels={"team": "a"}, annotations={"note": "b", labels.PAUSED: "false"})
    cluster = await world.get(RAY_CLUSTERS, job.cluster)
    assert (label(cluster, "team"), label(cluster, labels.SUBMISSION_MODE)) == ("a", "HTTPMode")
    assert cluster["metadata"]["annotations"] == {"note": "b"}
    assert (await world.get(SERVICES, "job-head-svc"))["spec"]["selector"][labels.CLUSTER] == job.cluster

    job.ray.jobs.end(job.id, message="All done.")
    status = await job.status("Complete", jobStatus="SUCCEEDED", succeeded=1, failed=0, message="All done.")
    assert status["dashboardURL"] == f"{job.cluster}-head-svc.{world.namespace}.svc.cluster.local:8265"
    assert status["rayClusterStatus"]["state"] == "ready"
    assert status["rayJobInfo"].keys() == {"startTime", "endTime"}
    await job.condition("Complete")
    await world.events("Complete")
    assert states == ["", "Initializing", "Running", "Complete"]

    await operator.settle()
    writes, requests = operator.writes, len(job.ray.requests)
    await operator.start()
    await operator.settle()
    assert (operator.writes, len(job.ray.requests)) == (writes, requests)


async def test_a_retry_starts_on_a_new_cluster_once_the_last_pod_is_gone(job, world):
    states = await job.watch_states()
    await job.run(backoffLimit=1)
    first_head, first_id = job.head, job.id
    await world.hold(first_head)
    job.ray.jobs.end(job.id, "FAILED", "exit code 3")
    await job.status("Retrying", reason="AppFailed", failed=1, says="exit code 3\n.*until Pod .* is gone")
    assert await world.list(RAY_CLUSTERS) == []

    await world.release(first_head)
    await job.start_cluster()
    await job.status("Running", jobStatus="RUNNING", reason=None)
    assert job.id != first_id
    await world.where(
        SERVICES, "job-head-svc", lambda it: it["spec"]["selector"][labels.CLUSTER] == job.cluster
    )
    job.ray.jobs.end(job.id, "FAILED")
    await job.status("Failed", reason="AppFailed", failed=2, succeeded=0)
    await job.condition("Failed", reason="AppFailed")
    attempt = ["", "Initializing", "Running"]
    await until(lambda: states == [*attempt, "Retrying", *attempt, "Failed"])


async def test_a_job_created_suspended_takes_the_usual_path_and_creates_nothing(job, world):
    states = await job.watch_states()
    await job.create(suspend=True, shutdownAfterJobFinishes=True)
    await job.condition("Suspended")
    await until(lambda: states == ["", "Initializing", "Suspending", "Suspended"])
    assert await world.list(RAY_CLUSTERS) == await world.list(PODS) == []


async def test_a_cluster_that_cannot_start_shows_its_cause_and_can_be_suspended(job, world):
    states = await job.watch_states()
    await job.create(shutdownAfterJobFinishes=True)
    head = await job.head_of((await job.status("Initializing"))["rayClusterName"])
    await world.set_container(head, {"waiting": {"reason": "ImagePullBackOff", "message": "no such image"}})
    await job.status(says="ImagePullBackOff.*no such image")
    await job.condition("Complete", "False", "ImagePullBackOff")

    await job.set("suspend", True)
    await until(lambda: states == ["", "Initializing", "Suspending", "Suspended"])


async def test_a_suspension_finishes_even_if_called_off_and_then_a_new_attempt_starts(job, world):
    states = await job.watch_states()
    await job.run(shutdownAfterJobFinishes=True)
    await world.hold(job.head)
    await job.set("suspend", True)
    await job.status("Suspending", says="until Pod")
    await job.set("suspend", False)
    await world.release(job.head)
    await job.start_cluster()
    await job.status("Running", jobStatus="RUNNING", failed=0)
    attempt = ["", "Initializing", "Running"]
    await until(lambda: states == [*attempt, "Suspending", "Suspended", *attempt])


async def test_interactive_mode_waits_for_an_id_and_can_be_suspended_meanwhile(job):
    await job.create(submissionMode="InteractiveMode", entrypoint=None, shutdownAfterJobFinishes=True)
    await job.start_cluster()
    await job.status("Waiting", jobId=None, says="set spec.jobId")
    await job.set("suspend", True)
    await job.status("Suspended", rayClusterName=None, dashboardURL=None, rayClusterStatus=None)

    await job.set("suspend", False)
    await job.start_cluster()
    await job.status("Waiting")
    await job.set("jobId", "my job")
    await job.status("Running", says="Waiting for Ray to have job my job")
    job.ray.jobs.start("my job")
    job.ray.jobs.end("my job", "STOPPED")
    await job.status("Complete", jobStatus="STOPPED", succeeded=0)


async def test_a_job_that_does_not_start_in_time_fails_and_says_what_it_waited_for(job):
    await job.create(preRunningDeadlineSeconds=2)
    await job.status("Failed", reason="PreRunningDeadlineExceeded", says="Waiting for RayCluster")


async def test_a_selector_waits_for_its_cluster_and_follows_an_edit(job, world):
    await job.create(clusterSelector=selector("typo"))
    await job.status("Initializing", says="typo, which does not exist")
    await world.events("RayClusterNotFound")
    await job.share()
    await job.set("clusterSelector", selector())
    await job.status("Running", rayClusterName="shared", jobStatus="RUNNING", failed=0)
    assert await world.find(SERVICES, "job-head-svc") is None


async def test_an_invalid_job_names_the_field_and_starts_once_it_is_mended(job, world):
    await job.create(runtimeEnvYAML="env_vars:\n  A: b: hunter2")
    status = await job.status("ValidationFailed", reason="ValidationFailed", says="runtimeEnvYAML: line 2")
    assert "hunter2" not in str([status, await world.events("InvalidRayJobSpec")])
    await job.set("runtimeEnvYAML", "")
    await job.status("Initializing", reason=None)
    assert not condition(await job.get(), "Stalled")


async def test_an_invalid_edit_neither_kills_a_running_job_nor_changes_a_finished_one(job, world, operator):
    await job.run()
    await world.patch(RAY_JOBS, job.name, {"spec": {"suspend": True, "activeDeadlineSeconds": -1}})
    await job.condition("Stalled", reason="InvalidRayJobSpec")
    await operator.start()
    job.ray.jobs.end(job.id)
    before = await job.status("Complete", succeeded=1)

    await world.patch(RAY_JOBS, job.name, {"spec": {"shutdownAfterJobFinishes": True}})
    await job.condition("Stalled")
    await operator.settle()
    generic = {"conditions": None, "observedGeneration": None}
    assert await job.status() | generic == before | generic
    assert await world.find(RAY_CLUSTERS, job.cluster)


async def test_a_job_that_multikueue_manages_is_left_alone(job, world, operator):
    await job.create(managedBy="kueue.x-k8s.io/multikueue", submissionMode="K8sJobMode")
    await operator.settle()
    assert operator.writes == 0
    assert await world.list(JOBS) == []


async def test_ray_is_not_asked_about_a_job_while_it_is_paused(job, world, operator):
    async def pause(value):
        await world.patch(RAY_JOBS, job.name, {"metadata": {"annotations": {labels.PAUSED: value}}})

    await job.run()
    await pause("true")
    await operator.settle()
    requests = len(job.ray.requests)
    await asyncio.sleep(1.5 * POLL_SECONDS)
    assert len(job.ray.requests) == requests
    job.ray.jobs.end(job.id)
    await pause(None)
    await job.status("Complete")


@pytest.mark.parametrize("fails", [False, True])
async def test_a_suspension_waits_for_a_pod_that_is_still_being_created(job, world, monkeypatch, fails):
    create = HeldCreate(monkeypatch, PODS, fails=fails)
    await job.create(shutdownAfterJobFinishes=True)
    await create.began.wait()
    await job.set("suspend", True)
    await world.gone(RAY_CLUSTERS, (await job.status("Suspending"))["rayClusterName"])
    await asyncio.sleep(0.5)
    assert (await job.get())["status"]["jobDeploymentStatus"] == "Suspending"

    create.may_go_on.set()
    await job.status("Suspended")
    assert await world.list(PODS) == []


async def test_a_cluster_that_is_deleted_during_its_first_pass_gets_no_pods(
    job, world, operator, monkeypatch
):
    create = HeldCreate(monkeypatch, SECRETS)
    await job.create(shutdownAfterJobFinishes=True)
    await create.began.wait()
    await job.set("suspend", True)
    await job.status("Suspended")

    create.may_go_on.set()
    await operator.settle()
    assert SECRETS in create.sent
    assert PODS not in create.sent
