"""RayJob manifests for tests. Keyword arguments are fields of the spec; None removes one."""

from tests.specs import cluster_spec, template


def job_spec(**fields):
    own = {} if "clusterSelector" in fields else {"rayClusterSpec": cluster_spec(workers=[])}
    spec = {"entrypoint": "python train.py", **own, **fields}
    return {key: value for key, value in spec.items() if value is not None}


def ray_job(name="job", *, labels=None, annotations=None, **fields):
    metadata = {
        "name": name,
        "namespace": "default",
        "labels": labels or {},
        "annotations": annotations or {},
    }
    return {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": metadata, "spec": job_spec(**fields)}


def submitter(**container):
    return template("submitter", container=container)


def selector(cluster="shared"):
    return {"ray.io/cluster": cluster}


def deletion_rule(policy, ttl=0, **condition):
    return {"policy": policy, "condition": {"ttlSeconds": ttl, **(condition or {"jobStatus": "SUCCEEDED"})}}


def by_result(success, failure):
    return {"onSuccess": {"policy": success}, "onFailure": {"policy": failure}}
