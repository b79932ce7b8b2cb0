"""What all children have in common."""

from collections.abc import Mapping

from raycontroller import __version__
from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.objects import Manifest, owner_reference
from raycontroller.kube.resources import Resource
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.names import clip_label

VERSION_STAMP = f"raycontroller-{__version__}"
"""Never one of KubeRay's: given its own stamp on a hash that it did not compute, it restarts every Pod."""

APP_LABELS: Mapping[str, str] = {labels.APP_NAME: "kuberay", labels.APP_CREATED_BY: "kuberay-operator"}


def identity_labels(name: str, node_type: str) -> dict[str, str]:
    return {labels.IDENTIFIER: clip_label(f"{name}-{node_type}"), **APP_LABELS}


def node_selector(cluster: Cluster, node_type: str) -> dict[str, str]:
    """Uses only labels that a template cannot override, so that no edit cuts off running Pods."""
    return {labels.CLUSTER: cluster.name, labels.NODE_TYPE: node_type}


def child(cluster: Cluster, resource: Resource, metadata: Manifest, **body: object) -> Manifest:
    """A manifest in the cluster's namespace, owned by it, and labelled so that the caches see it."""
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {
            **without_empty(metadata),
            "namespace": cluster.meta.namespace,
            "labels": {**metadata.get("labels", {}), labels.CLUSTER: cluster.name},
            "ownerReferences": [owner_reference(RAY_CLUSTERS, cluster.meta)],
        },
        **body,
    }


def without_empty(fields: Manifest) -> Manifest:
    """The API server stores no empty field, so one that we sent would look like drift."""
    return {key: value for key, value in fields.items() if value not in (None, "", {}, [])}
