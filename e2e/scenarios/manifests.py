"""Ray resources as small as real Ray allows. Tests change the dicts that they get."""

import yaml

from e2e.sandbox.images import CHECKOUT, LATEST_RAY_VERSION, RAY_IMAGE, RAY_VERSION

OBJECT_STORE = {"object-store-memory": str(100 * 2**20)}


def pod_template(container, memory, image):
    resources = {"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"cpu": "1", "memory": memory}}
    return {"spec": {"containers": [{"name": container, "image": image, "resources": resources}]}}


def worker_group(name="workers", replicas=1, image=RAY_IMAGE):
    return {
        "groupName": name,
        "replicas": replicas,
        "minReplicas": 0,
        "maxReplicas": 5,
        "rayStartParams": {**OBJECT_STORE},
        "template": pod_template("ray-worker", "1Gi", image),
    }


def cluster_spec(workers=1, image=RAY_IMAGE, **fields):
    """The head has no CPU, so every task runs on a worker."""
    return {
        "rayVersion": image.partition(":")[2],
        "headGroupSpec": {
            "rayStartParams": {"num-cpus": "0", **OBJECT_STORE},
            "template": pod_template("ray-head", "3Gi", image),
        },
        "workerGroupSpecs": [worker_group(replicas=workers, image=image)],
        **fields,
    }


def ray_cluster(name="ray", **options):
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": {"name": name},
        "spec": cluster_spec(**options),
    }


def sample(name):
    """The documents of a file in config/samples, for the sandbox's Ray."""
    text = (CHECKOUT / "config" / "samples" / f"{name}.yaml").read_text()
    return list(yaml.safe_load_all(text.replace(LATEST_RAY_VERSION, RAY_VERSION)))
