"""RayCluster manifests for tests: a small valid base, to which a case adds only what it is about.

    ray_cluster(head=head_group(container={"env": env(A="1")}), workers=[], suspend=True)

Keyword arguments in camelCase are fields of the spec or of the group.
"""

IMAGE = "rayproject/ray:2.61.0"


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def template(name, *, container=None, pod=None, metadata=None, sidecars=()):
    """`container` is laid over the Ray container, and `pod` over the Pod's spec."""
    ray = {"name": name, "image": IMAGE, **(container or {})}
    return {"spec": {"containers": [ray, *sidecars], **(pod or {})}} | (
        {"metadata": metadata} if metadata else {}
    )


def head_group(*, container=None, pod=None, metadata=None, sidecars=(), **fields):
    pods = template("ray-head", container=container, pod=pod, metadata=metadata, sidecars=sidecars)
    return {"template": pods, **fields}


def worker_group(name="workers", *, container=None, pod=None, metadata=None, sidecars=(), **fields):
    pods = template("ray-worker", container=container, pod=pod, metadata=metadata, sidecars=sidecars)
    return {"groupName": name, "replicas": 1, "template": pods, **fields}


def cluster_spec(*, head=None, workers=None, **fields):
    return {
        "rayVersion": "2.61.0",
        "headGroupSpec": head or head_group(),
        "workerGroupSpecs": [worker_group()] if workers is None else workers,
        **fields,
    }


def ray_cluster(name="demo", namespace="default", *, labels=None, annotations=None, **spec):
    metadata = {
        "name": name,
        "namespace": namespace,
        "labels": labels or {},
        "annotations": annotations or {},
    }
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayCluster",
        "metadata": metadata,
        "spec": cluster_spec(**spec),
    }


def stored(manifest, **metadata):
    """The manifest with the metadata that the API server adds, for tests that have no server."""
    added = {
        "uid": f"uid-{manifest['metadata']['name']}",
        "resourceVersion": "1",
        "generation": 1,
        "creationTimestamp": "2026-01-01T00:00:00Z",
    }
    return {**manifest, "metadata": {**added, **manifest["metadata"], **metadata}}
