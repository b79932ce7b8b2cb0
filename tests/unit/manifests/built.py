"""Runs the builders on a spec that differs from the base by the given fields."""

from raycontroller.api.gates import Gate
from raycontroller.api.validation import parse_cluster
from raycontroller.kube.objects import Meta
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.pods import head_pod, worker_pod
from raycontroller.settings import Settings
from tests.specs import ray_cluster, stored

FQDN = "demo-head-svc.default.svc.cluster.local"
FOR_A_SERVICE = {"labels": {"ray.io/originated-from-crd": "RayService"}}
REDIS = {"redisAddress": "redis:6379"}


def cluster(settings=None, **fields):
    manifest = stored(ray_cluster(**fields))
    return Cluster(Meta.of(manifest), parse_cluster(manifest, set(Gate)), Settings(**settings or {}))


def head(**fields):
    return head_pod(cluster(**fields))


def worker(group=None, **fields):
    built = cluster(workers=group and [group], **fields)
    return worker_pod(built, built.spec.worker_group_specs[0])


def ray(pod):
    return pod["spec"]["containers"][0]


def variables(container):
    """Each variable's last entry: its value, or where that comes from."""
    return {entry["name"]: entry.get("valueFrom", entry.get("value")) for entry in container.get("env", ())}


def mounts(container):
    return {mount["mountPath"]: mount["name"] for mount in container.get("volumeMounts", ())}


def secret_key(name, key="auth_token"):
    return {"secretKeyRef": {"name": name, "key": key}}
