from e2e.namespace import name_of, wait_until
from e2e.scenarios.manifests import cluster_spec, sample


def test_a_tick_gives_a_job_that_completes(namespace):
    (cron,) = sample("raycronjob")
    cron["spec"]["schedule"] = "@every 5s"
    cron["spec"]["jobTemplate"]["rayClusterSpec"] = cluster_spec(workers=0)
    namespace.apply(cron)

    def status():
        return namespace.get("raycronjob", "nightly").get("status", {})

    (active,) = wait_until("a job is active", lambda: status().get("active"))
    namespace.set_field("raycronjob", "nightly", "/spec/suspend", True)
    succeeded_at = wait_until("it has succeeded", lambda: status().get("lastSuccessfulTime"), timeout=240)

    (job,) = namespace.find("rayjobs", "ray.io/cronjob-name=nightly")
    assert name_of(job) == active["name"]
    assert (job["status"]["jobStatus"], job["status"]["endTime"]) == ("SUCCEEDED", succeeded_at)
    assert "active" not in status()
