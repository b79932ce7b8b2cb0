"""What all children have in common."""

from collections.abc import Mapping

from raycontroller import __version__
from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.objects import Manifest, Meta, owner_reference
from raycontroller.kube.resources import Resource
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.names import clip_label

VERSION_STAMP = f"raycontroller-{__version__}"
"""Must differ from KubeRay's versions. After a switch back, KubeRay would otherwise take our hashes for
its own, find that they do not match, and restart every Pod."""

APP_LABELS: Mapping[str, str] = {labels.APP_NAME: "kuberay", labels.APP_CREATED_BY: "kuberay-operator"}


def identifier(name: str, node_type: str) -> str:
    return clip_label(f"{name}-{node_type}")


def identity_labels(name: str, node_type: str) -> dict[str, str]:
    return {labels.IDENTIFIER: identifier(name, node_type), **APP_LABELS}


def node_selector(cluster: Cluster, node_type: str) -> dict[str, str]:
    """Uses only labels that a template cannot override, so that no edit cuts off running Pods."""
    return {labels.CLUSTER: cluster.name, labels.NODE_TYPE: node_type}


def origin_labels(kind: Resource, owner: Meta) -> dict[str, str]:
    return {labels.ORIGINATED_FROM_NAME: owner.name, labels.ORIGINATED_FROM_CRD: kind.kind}


def child(cluster: Cluster, resource: Resource, metadata: Manifest, **body: object) -> Manifest:
    """A RayCluster's child, labelled so that the caches see it."""
    labelled = {labels.CLUSTER: cluster.name}
    return controlled_by(RAY_CLUSTERS, cluster.meta, resource, metadata, labelled, **body)


def owned_child(
    kind: Resource, owner: Meta, resource: Resource, metadata: Manifest, **body: object
) -> Manifest:
    """A RayJob's or a RayService's child, labelled with its origin."""
    return controlled_by(kind, owner, resource, metadata, origin_labels(kind, owner), **body)


def controlled_by(
    kind: Resource,
    owner: Meta,
    resource: Resource,
    metadata: Manifest,
    more_labels: Mapping[str, str],
    **body: object,
) -> Manifest:
    """A `resource` that is controlled by `owner`, which is a `kind`, and lies in its namespace."""
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {
            **without_empty(metadata),
            "namespace": owner.namespace,
            "labels": {**metadata.get("labels", {}), **more_labels},
            "ownerReferences": [owner_reference(kind, owner)],
        },
        **body,
    }


def without_empty(fields: Manifest) -> Manifest:
    """The API server stores no empty field, so one that we sent would look like drift."""
    return {key: value for key, value in fields.items() if value not in (None, "", {}, [])}
