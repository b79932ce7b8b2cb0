from tests.specs import cluster_spec


def ray_cron_job(name="demo", *, job=None, **spec):
    """`job` is laid over the template."""
    template = {"entrypoint": "true", "rayClusterSpec": cluster_spec(workers=[]), **(job or {})}
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCronJob",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"schedule": "@hourly", "timeZone": "UTC", "jobTemplate": template, **spec},
    }
