"""The rights of Ray's autoscaler. Any job on the head can use them, so they are as few as will do."""

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import ROLE_BINDINGS, ROLES, SERVICE_ACCOUNTS
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.metadata import APP_LABELS, child
from raycontroller.manifests.names import clip_name


def service_account(cluster: Cluster) -> Manifest | None:
    if not cluster.spec.autoscaling or cluster.own_service_account:
        return None
    return child(cluster, SERVICE_ACCOUNTS, _metadata(cluster))


def role(cluster: Cluster) -> Manifest | None:
    if not cluster.spec.autoscaling:
        return None
    idle = cluster.spec.idle_termination_options
    rules = [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]},
        {
            "apiGroups": [RAY_CLUSTERS.group],
            "resources": [RAY_CLUSTERS.plural],
            "resourceNames": [cluster.name],
            "verbs": ["get", "patch", "delete"] if idle and idle.policy == "Delete" else ["get", "patch"],
        },
    ]
    if cluster.meta.annotations.get(labels.IN_PLACE_RESIZE):
        rules.append({"apiGroups": [""], "resources": ["pods", "pods/resize"], "verbs": ["patch"]})
    return child(cluster, ROLES, _metadata(cluster), rules=rules)


def role_binding(cluster: Cluster) -> Manifest | None:
    if not cluster.spec.autoscaling:
        return None
    metadata = _metadata(cluster)
    account = {
        "kind": SERVICE_ACCOUNTS.kind,
        "name": cluster.service_account_name,
        "namespace": cluster.meta.namespace,
    }
    bound = {"apiGroup": ROLES.group, "kind": ROLES.kind, "name": metadata["name"]}
    return child(cluster, ROLE_BINDINGS, metadata, subjects=[account], roleRef=bound)


def _metadata(cluster: Cluster) -> Manifest:
    return {"name": clip_name(cluster.name), "labels": APP_LABELS}
