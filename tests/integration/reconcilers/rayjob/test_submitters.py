"""K8sJobMode and SidecarMode, with the real submitter program against the fake dashboard."""

import asyncio

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.resources import JOBS
from tests.integration.reconcilers.world import condition, until
from tests.job_specs import submitter
from tests.specs import cluster_spec

K8S_JOB = {"submissionMode": "K8sJobMode", "submitterConfig": {"backoffLimit": 0}}


async def its_container(job):
    return (await job.world.get(JOBS, job.name))["spec"]["template"]["spec"]["containers"][0]


async def end_submitter(job, phase):
    await job.world.set_pod_status(await job.submitter_pod(), phase=phase)
    await job.world.where(JOBS, job.name, lambda it: condition(it, "Failed") or condition(it, "Complete"))


async def test_the_submitter_starts_early_waits_for_the_workers_and_prints_the_log(job, world):
    await job.create(**K8S_JOB, rayClusterSpec=cluster_spec(), shutdownAfterJobFinishes=True)
    await job.start_cluster()
    process = await job.run_submitter(await its_container(job))
    await until(lambda: job.ray.count("GET", "/api/packages") > 1)
    await job.status("Initializing")
    assert job.ray.jobs.runs == []

    await world.start(*await job.pods(labels.NODE_TYPE, labels.WORKER))
    await job.status("Running", jobStatus="RUNNING")
    job.ray.jobs.logs[job.id] = "épreuve\n"
    job.ray.jobs.end(job.id)
    await job.status("Complete")
    output, _ = await process.communicate()
    assert (process.returncode, output.decode().count("épreuve\n")) == (0, 1)

    assert await world.find(RAY_CLUSTERS, job.cluster), "the cluster stays while the log may be printed"
    await end_submitter(job, "Succeeded")
    await world.gone(RAY_CLUSTERS, job.cluster)
    assert await world.find(JOBS, job.name)


async def test_a_submitter_that_fails_does_not_fail_a_healthy_job(job):
    await job.create(**K8S_JOB)
    await job.start_cluster()
    await job.run_submitter(await its_container(job))
    await job.status(jobStatus="RUNNING")
    await end_submitter(job, "Failed")
    job.ray.jobs.end(job.id)
    await job.status("Complete", reason=None, failed=0)


async def test_a_retried_submitter_submits_nothing_to_a_restarted_head(job, operator):
    await job.create(**K8S_JOB)
    await job.start_cluster()
    container = await its_container(job)
    first = await job.run_submitter(container)
    await job.status(jobStatus="RUNNING")
    await operator.stop()
    job.ray.restart()
    assert b"was lost" in (await first.communicate())[0]

    asked = job.ray.count("GET", "/api/packages")
    await job.run_submitter(container)
    await until(lambda: job.ray.count("GET", "/api/packages") > asked + 1)
    await operator.start(rayjob_transition_grace_seconds=0)
    await job.status("Failed", says="lost")
    await job.world.where(JOBS, job.name, lambda it: it["spec"]["activeDeadlineSeconds"])
    assert len(job.ray.jobs.runs) == 1


async def test_a_submitter_that_cannot_start_shows_its_cause_and_fails_the_submission(job, world):
    await job.create(**K8S_JOB)
    await job.start_cluster()
    await world.set_container(await job.submitter_pod(), {"waiting": {"reason": "ErrImagePull"}})
    await job.status("Running", says="Waiting for Job job to submit .*ErrImagePull")
    await end_submitter(job, "Failed")
    await job.status("Failed", reason="SubmissionFailed")


async def test_a_submitter_whose_token_is_refused_ends_rather_than_waits(job):
    await job.create(**K8S_JOB)
    await job.start_cluster()
    process = await job.run_submitter(await its_container(job), token="wrong")
    assert await asyncio.wait_for(process.wait(), 20) == 1
    assert job.ray.jobs.runs == []


async def test_an_edit_before_the_cluster_is_ready_replaces_the_waiting_submitter(job, world):
    await job.create(**K8S_JOB, rayClusterSpec=cluster_spec())
    await job.start_cluster()
    await job.run_submitter(await its_container(job))
    await job.set("entrypoint", "python edited.py")
    await world.where(JOBS, job.name, lambda it: "edited.py" in str(it["spec"]))
    await world.start(*await job.pods(labels.NODE_TYPE, labels.WORKER))
    await job.run_submitter(await its_container(job))
    await job.status(jobStatus="RUNNING")
    assert [run["entrypoint"] for run in job.ray.jobs.runs] == ["python edited.py"]


async def test_a_users_own_submitter_starts_on_a_ready_cluster_and_is_waited_for(job, world, operator):
    await operator.start(rayjob_transition_grace_seconds=2)
    own = submitter(command=["submit"], args=["$(RAY_JOB_SUBMISSION_ID)"])
    await job.create(**K8S_JOB, rayClusterSpec=cluster_spec(), submitterPodTemplate=own)
    await job.start_cluster()
    await operator.settle()
    assert await world.list(JOBS) == []

    await world.start(*await job.pods(labels.NODE_TYPE, labels.WORKER))
    container = await its_container(job)
    assert (container["command"], container["args"]) == (["submit"], ["$(RAY_JOB_SUBMISSION_ID)"])
    status = await job.status("Running")
    assert {"name": "RAY_DASHBOARD_ADDRESS", "value": status["dashboardURL"]} in container["env"]
    job.ray.jobs.start(job.id)
    job.ray.jobs.end(job.id)
    await job.status("Complete", reason="JobDeploymentStatusTransitionGracePeriodExceeded", succeeded=1)


async def test_a_sidecar_submits_without_waiting_for_workers_and_exits_as_the_job_does(job, world):
    await job.create(submissionMode="SidecarMode", rayClusterSpec=cluster_spec())
    await job.start_cluster()
    assert job.head["spec"]["restartPolicy"] == "Never"
    process = await job.run_submitter(job.head["spec"]["containers"][1])
    await job.status("Running", jobStatus="RUNNING")
    job.ray.jobs.end(job.id, "FAILED")
    assert await asyncio.wait_for(process.wait(), 20) == 1

    await job.status("Running", jobStatus="FAILED", says="Ended.\nWaiting until the submitter")
    sidecar = {"metadata": job.head["metadata"], "spec": {"containers": job.head["spec"]["containers"][1:]}}
    await world.set_container(sidecar, {"terminated": {"exitCode": 1}}, phase="Running")
    await job.status("Failed", reason="AppFailed", message="Ended.")
