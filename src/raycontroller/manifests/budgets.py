"""PodDisruptionBudgets for the groups that ask for one."""

from raycontroller.api import labels
from raycontroller.api.raycluster import GroupSpec, PodDisruptionBudget, WorkerGroupSpec
from raycontroller.api.raycluster.upgrade import scaled
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import POD_DISRUPTION_BUDGETS
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.hashes import digest
from raycontroller.manifests.metadata import APP_LABELS, child, node_selector, without_empty
from raycontroller.manifests.names import name_prefix


def disruption_budgets(cluster: Cluster) -> list[Manifest]:
    return [
        _budget(cluster, group, group.pod_disruption_budget)
        for group in cluster.spec.groups
        if group.pod_disruption_budget
    ]


def _budget(cluster: Cluster, group: GroupSpec, wanted: PodDisruptionBudget) -> Manifest:
    if isinstance(group, WorkerGroupSpec):
        # Without the digest, cluster a-b's group c and cluster a's group b-c would share a name.
        name = name_prefix(f"{cluster.name}-{group.group_name}")
        name += f"-{digest([cluster.name, group.group_name])[:6]}"
        selector = node_selector(cluster, labels.WORKER) | {labels.GROUP: group.group_name}
        pods = group.desired_pods
    else:
        name, selector, pods = f"{cluster.name}-head", node_selector(cluster, labels.HEAD), 1
    spec = {
        "selector": {"matchLabels": selector},
        "minAvailable": _min_available(wanted, pods),
        "unhealthyPodEvictionPolicy": wanted.unhealthy_pod_eviction_policy,
    }
    metadata = {"name": name, "labels": {**APP_LABELS, **selector}}
    return child(cluster, POD_DISRUPTION_BUDGETS, metadata, spec=without_empty(spec))


def _min_available(wanted: PodDisruptionBudget, pods: int) -> int:
    """Kubernetes works out any other form from the owner's scale subresource, and a RayCluster has none."""
    if wanted.min_available is not None:
        return scaled(wanted.min_available, pods, round_up=True)
    return max(pods - scaled(wanted.max_unavailable or 0, pods, round_up=True), 0)
