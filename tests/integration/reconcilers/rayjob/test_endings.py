"""Stopping a job, and removing what it leaves."""

from raycontroller.api.labels import RAY_JOB_FINALIZER
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS
from raycontroller.kube.resources import JOBS
from tests.fake_ray import dashboard as faults
from tests.integration.reconcilers.world import until
from tests.job_specs import by_result, deletion_rule, selector
from tests.specs import cluster_spec, worker_group


async def test_a_deadline_stops_the_job_on_a_shared_cluster_even_across_a_restart(job, world, operator):
    await job.run_on_shared(shutdownAfterJobFinishes=True)
    job.ray.fault = faults.only("POST", faults.answer(500))
    await job.set("activeDeadlineSeconds", 1)
    await job.status("Failed", reason="DeadlineExceeded", jobStatus="RUNNING")
    await operator.stop()
    job.ray.fault = None
    await operator.start()
    await job.status("Failed", jobStatus="STOPPED", says="activeDeadlineSeconds")
    assert await world.find(RAY_CLUSTERS, "shared")


async def test_a_deletion_stops_the_job_on_a_shared_cluster_and_outlasts_a_refusal(job, world):
    await job.run_on_shared()
    job.ray.fault = faults.only("POST", faults.answer(500))
    await world.delete(RAY_JOBS, job.name)
    await until(lambda: job.ray.count("POST", f"/api/jobs/{job.id}/stop"))
    job.ray.fault = None
    await world.gone(RAY_JOBS, job.name)
    assert job.ray.jobs.known[job.id]["status"] == "STOPPED"


async def test_a_job_that_may_run_gets_its_finalizer_back_and_a_finished_one_does_not(job, world, operator):
    async def strip_finalizers():
        await world.patch(RAY_JOBS, job.name, {"metadata": {"finalizers": None}})

    async def assert_it_comes_back():
        await strip_finalizers()
        await world.where(RAY_JOBS, job.name, lambda it: it["metadata"]["finalizers"] == [RAY_JOB_FINALIZER])

    await job.run_on_shared()
    await assert_it_comes_back()

    job.ray.fault = faults.only("POST", faults.answer(500))
    await job.set("activeDeadlineSeconds", 1)
    await job.status("Failed", jobStatus="RUNNING")
    await assert_it_comes_back()

    job.ray.fault = None
    await job.status("Failed", jobStatus="STOPPED")
    await strip_finalizers()
    await operator.settle()
    assert "finalizers" not in (await job.get())["metadata"]


async def test_a_deletion_does_not_wait_for_ever_on_a_dead_dashboard(job, world, operator):
    await operator.start(rayjob_status_check_timeout_seconds=1)
    await job.run_on_shared()
    job.ray.fault = faults.answer(503)
    await world.delete(RAY_JOBS, job.name)
    await world.gone(RAY_JOBS, job.name)
    await world.events("FailedToStopRayJob")


async def test_a_deadline_ends_a_submitter_that_could_still_submit(job, world):
    await job.share()
    await job.create(submissionMode="K8sJobMode", clusterSelector=selector())
    await job.status("Running")
    await job.set("activeDeadlineSeconds", 1)
    await job.status("Failed", reason="DeadlineExceeded")
    await world.where(JOBS, job.name, lambda it: it["spec"]["activeDeadlineSeconds"])


async def test_a_deadline_before_the_cluster_is_ready_leaves_no_submitter(job, world):
    await job.create(submissionMode="K8sJobMode")
    head = await job.head_of((await job.status("Initializing"))["rayClusterName"])
    await world.set_pod_status(head, phase="Running", podIP="127.0.0.2")
    await world.get(JOBS, job.name)
    await job.set("activeDeadlineSeconds", 1)
    await job.status("Failed", reason="DeadlineExceeded")
    await world.gone(JOBS, job.name)


async def test_the_cluster_goes_after_its_ttl_and_the_job_stays(job, world):
    await job.run(shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=3600)
    job.ray.jobs.end(job.id)
    await job.status("Complete")
    assert await world.find(RAY_CLUSTERS, job.cluster)
    await job.set("ttlSecondsAfterFinished", 2)
    await world.gone(RAY_CLUSTERS, job.cluster)
    await job.status("Complete", jobStatus="SUCCEEDED")


async def test_deletion_rules_apply_in_stages(job, world):
    rules = [
        deletion_rule("DeleteWorkers"),
        deletion_rule("DeleteCluster", 3600),
        deletion_rule("DeleteSelf", 3600),
    ]
    cluster = cluster_spec(workers=[worker_group(replicas=0)])
    await job.run(rayClusterSpec=cluster, deletionStrategy={"deletionRules": rules})
    job.ray.jobs.end(job.id)
    await world.where(RAY_CLUSTERS, job.cluster, lambda it: it["spec"]["workerGroupSpecs"][0]["suspend"])
    await job.set("deletionStrategy/deletionRules/1/condition/ttlSeconds", 0)
    await world.gone(RAY_CLUSTERS, job.cluster)
    await job.set("deletionStrategy/deletionRules/2/condition/ttlSeconds", 0)
    await world.gone(RAY_JOBS, job.name)


async def test_delete_self_works_on_a_shared_cluster(job, world):
    await job.run_on_shared(deletionStrategy=by_result("DeleteNone", "DeleteSelf"))
    job.ray.jobs.end(job.id, "FAILED")
    await world.gone(RAY_JOBS, job.name)
    assert await world.find(RAY_CLUSTERS, "shared")
