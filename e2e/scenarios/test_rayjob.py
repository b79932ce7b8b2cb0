"""Each class applies all its jobs at once, so that they run side by side."""

import sys

import pytest

from e2e.namespace import name_of, wait_until
from e2e.sandbox.images import RAY_IMAGE
from e2e.scenarios.jobs import ask_ray, ray_job, status_of, submitter_log
from e2e.scenarios.manifests import cluster_spec, ray_cluster, sample

ENTRYPOINT = """\
X=cluster && printf '%s|' "on the $X" 'single $X' $(echo sub) `echo tick` é漢字 \\
  "$DAY" | cat; true $$
echo 'second "line"' """
OUTPUT = "on the cluster|single $X|sub|tick|é漢字|2024-01-31|"
ODD = '$HOME $(HOME) $$ `id` "é"'
EXACT = {
    "runtimeEnvYAML": f"env_vars:\n  ODD: '{ODD}'\n  DAY: 2024-01-31\n",
    "metadata": {"note": f"{ODD}\n$(RAY_JOB_SUBMISSION_ID)"},
}
COMPLETE = {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}
CLI = "ray job submit --address http://$RAY_DASHBOARD_ADDRESS --submission-id $RAY_JOB_SUBMISSION_ID -- true"
FOREVER = "echo started; sleep 600"


def assert_ray_got_it_exactly(namespace, name):
    status = status_of(namespace, name, **COMPLETE)
    cluster, path = status["rayClusterName"], f"/api/jobs/{status['jobId']}"
    job = ask_ray(namespace, cluster, path)
    assert (job["entrypoint"], job["metadata"]) == (ENTRYPOINT, EXACT["metadata"])
    assert job["runtime_env"] == {"env_vars": {"ODD": ODD, "DAY": "2024-01-31"}}
    assert OUTPUT in ask_ray(namespace, cluster, f"{path}/logs")["logs"]


def template(**container):
    return {"spec": {"containers": [{"name": "submitter", "image": RAY_IMAGE, **container}]}}


def local_files_job(on):
    files = {"code": {"name": "code"}, "values": {"name": "values"}}
    pod = template(
        env=[{"name": "GIVEN", "value": "a b; 'c'"}],
        envFrom=[{"configMapRef": files["values"]}],
        volumeMounts=[{"name": "code", "mountPath": "/code/main.py", "subPath": "main.py"}],
    )
    pod["spec"]["volumes"] = [{"name": "code", "configMap": files["code"]}]
    return ray_job(
        "local",
        'python main.py "$GIVEN" $(SOURCED) $HOME',
        on=on,
        runtimeEnvYAML="working_dir: /code\nenv_vars: {COPY: '${SOURCED}'}",
        submitterPodTemplate=pod,
    )


def supply_local_files(namespace):
    code = "import os, sys; print('got', sys.argv[1:], os.environ['COPY'])"
    namespace.kubectl("create", "configmap", "code", f"--from-literal=main.py={code}")
    namespace.kubectl("create", "configmap", "values", "--from-literal=SOURCED=sourced")


LOCAL_OUTPUT = """got ["a b; 'c'", 'sourced', '/home/ray'] sourced"""


class TestOnASharedClusterWithAToken:
    @pytest.fixture(scope="class")
    @classmethod
    def jobs(cls, shared_namespace):
        supply_local_files(shared_namespace)
        shared_namespace.apply(
            ray_cluster(workers=0),
            ray_job("k8s", ENTRYPOINT, on="ray", **EXACT),
            ray_job("http", ENTRYPOINT, on="ray", submissionMode="HTTPMode", **EXACT),
            ray_job("fails", "seq 30000; exit 3", on="ray"),
            ray_job("own", "", on="ray", submitterPodTemplate=template(command=["bash", "-c", CLI])),
            ray_job("interactive", "", on="ray", submissionMode="InteractiveMode"),
            ray_job("long", FOREVER, on="ray", submitterConfig={"backoffLimit": 0}),
            local_files_job("ray"),
        )
        return shared_namespace

    @pytest.mark.parametrize("name", ["k8s", "http"])
    def test_the_job_reaches_ray_byte_for_byte(self, jobs, name):
        assert_ray_got_it_exactly(jobs, name)
        jobs.kubectl("wait", "--for=condition=Complete", f"rayjob/{name}", "--timeout=10s")

    def test_a_failure_gives_rays_message_and_the_submitter_prints_the_whole_log_once(self, jobs):
        status = status_of(jobs, "fails", jobDeploymentStatus="Failed", reason="AppFailed")
        assert "exit code 3" in status["message"]
        log = ask_ray(jobs, "ray", f"/api/jobs/{status['jobId']}/logs")["logs"]
        first, *lines, last = submitter_log(jobs, "fails").splitlines()
        assert [line for line in lines if not line.startswith("Waiting for")] == log.splitlines()
        assert ("starts once" in first, last) == (True, f"Job {status['jobId']} FAILED.")

    def test_a_template_supplies_local_files_and_variables(self, jobs):
        status_of(jobs, "local", **COMPLETE)
        assert LOCAL_OUTPUT in submitter_log(jobs, "local")

    def test_a_users_own_command_submits_with_rays_cli(self, jobs):
        status_of(jobs, "own", **COMPLETE)

    def test_interactive_mode_follows_the_job_that_the_user_names(self, jobs):
        status_of(jobs, "interactive", jobDeploymentStatus="Waiting")
        jobs.set_field("rayjob", "interactive", "/spec/jobId", status_of(jobs, "http", **COMPLETE)["jobId"])
        status_of(jobs, "interactive", **COMPLETE)

    def test_a_job_outlives_its_submitter_and_is_stopped_by_a_deadline(self, jobs):
        status_of(jobs, "long", jobStatus="RUNNING")
        wait_until("the log is streamed", lambda: "started\n" in jobs.kubectl("logs", "job/long"))
        jobs.kubectl("delete", "pod", "--selector=job-name=long")
        jobs.kubectl("wait", "--for=condition=Failed", "job/long")
        jobs.set_field("rayjob", "long", "/spec/activeDeadlineSeconds", 1)
        status_of(jobs, "long", jobDeploymentStatus="Failed", reason="DeadlineExceeded", jobStatus="STOPPED")

    def test_a_deletion_stops_the_job(self, jobs):
        jobs.apply(ray_job("deleted", FOREVER, on="ray", submissionMode="HTTPMode", jobId="deleted"))
        status_of(jobs, "deleted", jobStatus="RUNNING")
        jobs.kubectl("delete", "rayjob", "deleted", "--timeout=60s")
        assert ask_ray(jobs, "ray", "/api/jobs/deleted")["status"] == "STOPPED"

    @pytest.mark.latest_ray
    def test_the_fake_dashboard_answers_as_the_real_one_does(self, jobs):
        head = jobs.head("ray")
        token = jobs.kubectl("exec", name_of(head), "--", "printenv", "RAY_AUTH_TOKEN").strip()
        tour = (sys.executable, "-m", "tests.fake_ray.tour")
        assert jobs.sandbox.run(*tour) == jobs.sandbox.run(*tour, head["status"]["podIP"], token)

    def test_a_restarted_head_container_fails_the_attempt_and_runs_nothing_again(self, jobs):
        modes = {"lost-k8s": "K8sJobMode", "lost-http": "HTTPMode"}
        jobs.apply(*(ray_job(name, FOREVER, on="ray", submissionMode=mode) for name, mode in modes.items()))
        for name in modes:
            status_of(jobs, name, jobStatus="RUNNING")
        head = jobs.head("ray")
        jobs.kill(head)
        jobs.kubectl("delete", "pod", "--selector=job-name=lost-k8s")

        for name in modes:
            assert "restarted" in status_of(jobs, name, jobDeploymentStatus="Failed")["message"]
        jobs.apply(ray_job("after", "true", on="ray", jobId="after"))
        status_of(jobs, "after", **COMPLETE)
        assert name_of(jobs.head("ray")) == name_of(head)
        assert [job["submission_id"] for job in ask_ray(jobs, "ray", "/api/jobs/")] == ["after"]


class TestOnClustersOfTheirOwn:
    @pytest.fixture(scope="class")
    @classmethod
    def jobs(cls, shared_namespace):
        supply_local_files(shared_namespace)
        (fault_tolerant, redis, service) = sample("raycluster-fault-tolerance")
        redis["spec"]["template"]["spec"]["containers"][0]["image"] = RAY_IMAGE
        shared_namespace.kubectl("create", "secret", "generic", "redis", "--from-literal=password=secret")
        options = fault_tolerant["spec"]["gcsFaultToleranceOptions"]
        # The driver runs on the worker only if it asks for something that the head lacks.
        tolerant = ray_job(
            "tolerant",
            "echo run >>/tmp/runs; until [ -e /tmp/done ]; do sleep 0.2; done; echo $(wc -l </tmp/runs) run",
            entrypointNumCpus=1,
            rayClusterSpec=cluster_spec(gcsFaultToleranceOptions=options, authOptions={"mode": "disabled"}),
            shutdownAfterJobFinishes=True,
        )
        sidecar = ray_job(
            "sidecar",
            ENTRYPOINT,
            submissionMode="SidecarMode",
            rayClusterSpec=cluster_spec(workers=0),
            **EXACT,
        )
        shared_namespace.apply(redis, service, tolerant, sidecar)
        return shared_namespace

    def test_a_sidecar_submits_byte_for_byte_and_prints_the_log(self, jobs):
        assert_ray_got_it_exactly(jobs, "sidecar")
        head = name_of(jobs.head(status_of(jobs, "sidecar")["rayClusterName"]))
        wait_until(
            "the log is there", lambda: OUTPUT in jobs.kubectl("logs", head, "-c", "ray-job-submitter")
        )
        jobs.kubectl("delete", "rayjob", "sidecar")

    def test_rays_client_uploads_local_files_with_authentication_off(self, jobs):
        jobs.apply(local_files_job(status_of(jobs, "tolerant", jobStatus="RUNNING")["rayClusterName"]))
        status_of(jobs, "local", **COMPLETE)

    @pytest.mark.latest_ray  # Ray 2.46 and 2.52 themselves report such a job as failed.
    def test_with_fault_tolerance_a_job_is_followed_through_the_loss_of_its_head(self, jobs):
        cluster = status_of(jobs, "tolerant", jobStatus="RUNNING")["rayClusterName"]
        jobs.kubectl("delete", "pod", name_of(jobs.head(cluster)))
        (worker,) = jobs.wait_for_cluster(cluster, workers=1)
        jobs.kubectl("exec", name_of(worker), "-c", "ray-worker", "--", "touch", "/tmp/done")
        status_of(jobs, "tolerant", **COMPLETE, failed=0)
        assert "\n1 run\n" in submitter_log(jobs, "tolerant")
        wait_until("the cluster is gone", lambda: not jobs.find("rayclusters"))


@pytest.mark.slow
def test_a_retry_runs_once_on_each_new_cluster(namespace):
    namespace.apply(ray_job("job", "exit 1", backoffLimit=1, rayClusterSpec=cluster_spec(workers=0)))
    status = status_of(namespace, "job", jobDeploymentStatus="Failed", failed=2)
    assert len(ask_ray(namespace, status["rayClusterName"], "/api/jobs/")) == 1
    assert namespace.get("job", "job")["status"]["succeeded"] == 1


@pytest.mark.slow
def test_the_sample_runs_with_the_operator_behind_the_api_servers_proxy(namespace, operator_flags):
    operator_flags("--use-kubernetes-proxy")
    (job,) = sample("rayjob")
    job["spec"]["shutdownAfterJobFinishes"] = False
    namespace.apply(job)
    cluster = status_of(namespace, name_of(job), **COMPLETE)["rayClusterName"]
    namespace.apply(ray_job("http", ENTRYPOINT, on=cluster, submissionMode="HTTPMode", jobId="a b", **EXACT))
    status_of(namespace, "http", **COMPLETE)
