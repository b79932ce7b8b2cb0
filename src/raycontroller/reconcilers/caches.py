"""Collections that reconcilers share. Their selectors keep unrelated objects out of memory."""

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS
from raycontroller.informers.collection import Collection
from raycontroller.kube.objects import Key, Object
from raycontroller.kube.resources import PODS, SECRETS, SERVICES
from raycontroller.kube.selectors import Selector
from raycontroller.reconcilers.objects import RayObject, Secret
from raycontroller.reconcilers.pods import Pod
from raycontroller.runtime.children import Child
from raycontroller.runtime.manager import Manager

OF_A_CLUSTER = Selector(labels.CLUSTER)
RAY_NODES = Selector(labels.NODE_TYPE, (labels.HEAD, labels.WORKER))


def cluster_of(child: Object) -> Key | None:
    """For an index or a watch. It goes by the label, whoever owns the object."""
    name = child.meta.labels.get(labels.CLUSTER)
    return Key(child.meta.namespace, name) if name else None


def cluster_of_job(job: RayObject) -> Key | None:
    name = job.status.get("rayClusterName")
    return Key(job.meta.namespace, name) if name else None


def ray_clusters(manager: Manager) -> Collection[RayObject]:
    return manager.collection(RAY_CLUSTERS, RayObject, needs=["patch", "patch status"])


def ray_jobs(manager: Manager) -> Collection[RayObject]:
    return manager.collection(RAY_JOBS, RayObject, needs=["patch", "patch status", "delete"])


def ray_pods(manager: Manager) -> Collection[Pod]:
    return manager.collection(PODS, Pod, RAY_NODES, needs=["get", "create", "patch", "delete"])


def cluster_services(manager: Manager) -> Collection[Child]:
    return manager.collection(SERVICES, Child, OF_A_CLUSTER, needs=["get", "create", "update", "delete"])


def token_secrets(manager: Manager) -> Collection[Secret]:
    return manager.collection(SECRETS, Secret, OF_A_CLUSTER, needs=["get", "create"])
