"""A RayService's clusters: new ones, edits in place, and the stamps that tell which is called for.

Live clusters carry these hashes, and a changed one replaces them. As with Pods, they cover only what the user
wrote, and may never change.
"""

from copy import deepcopy

from raycontroller.api import labels
from raycontroller.api.resources import RAY_SERVICES
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.hashes import UNHASHED_POD_FIELDS, digest, template_hash
from raycontroller.manifests.metadata import VERSION_STAMP
from raycontroller.manifests.owned_cluster import owned_cluster
from raycontroller.manifests.rayservice.service import Service
from raycontroller.manifests.rayservice.storage import set_storage_apart
from raycontroller.runtime.merge import claim, merge

_NOT_INHERITED = (
    labels.ABANDONED_UPGRADE,
    labels.ABORT,
    labels.IN_PLACE_HASH,
    labels.PODS_HASH,
    labels.PROMOTE,
    labels.RETIRED_AT,
    labels.SERVE_LEDGER,
    labels.WORKER_GROUPS,
)
# These go into the Pods, so a live cluster keeps its own.
_FIXED_ANNOTATIONS = (labels.EXTERNAL_STORAGE_NAMESPACE, labels.FT_ENABLED, labels.OVERWRITE_COMMAND)
_FIXED_FIELDS = ("gcsFaultToleranceOptions", "idleSuspend", "managedBy", "suspend")


def pods_hash(cluster: Cluster, worker_groups: int | None = None) -> str:
    """Covers what only a new cluster can change: the head, and that many of the first worker groups."""
    workers = [
        [group.group_name, group.suspend, template_hash(cluster, group)]
        for group in cluster.spec.worker_group_specs[:worker_groups]
    ]
    storage = cluster.embedded_storage and cluster.embedded_storage.model_dump(exclude_defaults=True)
    return digest([template_hash(cluster, cluster.head), storage or None, workers])


def pod_stamps(cluster: Cluster) -> dict[str, str]:
    return {
        labels.OPERATOR_VERSION: VERSION_STAMP,
        labels.PODS_HASH: pods_hash(cluster),
        labels.WORKER_GROUPS: str(len(cluster.spec.worker_group_specs)),
    }


def stamps(service: Service, config: Manifest) -> dict[str, str]:
    """For a cluster that has all of `config`, the service's `rayClusterConfig` as it is stored."""
    metadata = _inherited(service, "", config)["metadata"]
    everything = digest([config, metadata["labels"], metadata.get("annotations", {})])
    return pod_stamps(service.template) | {labels.IN_PLACE_HASH: everything}


def new_cluster(service: Service, config: Manifest, name: str, *, is_first: bool) -> Manifest:
    cluster = _inherited(service, name, deepcopy(config))
    cluster["metadata"]["annotations"] = _claimed(cluster)["annotations"] | _fixed(cluster)
    cluster["metadata"]["annotations"] |= stamps(service, config)
    if not is_first:
        set_storage_apart(cluster)
        if service.incremental:
            # It starts with no Serve capacity, and grows with that.
            for group in cluster["spec"].get("workerGroupSpecs", ()):
                group.pop("replicas", None)
    return cluster


def updated_cluster(service: Service, config: Manifest, live: Manifest) -> Manifest:
    """`live` with every edit that needs no new Pod. What others set, such as the autoscaler, is kept."""
    claimed = _claimed(_inherited(service, live["metadata"]["name"], config))
    metadata = merge({"metadata": live["metadata"]}, {"metadata": claimed})["metadata"]
    metadata["annotations"] = metadata["annotations"] | stamps(service, config)

    before = live["spec"]
    groups = {group["groupName"]: group for group in before.get("workerGroupSpecs", ())}
    autoscaled = ("replicas", "scaleStrategy") if service.template.spec.autoscaling else ()
    spec = _with_fields(config, _FIXED_FIELDS, of=before)
    spec["headGroupSpec"] = _updated_group(before["headGroupSpec"], config["headGroupSpec"])
    spec["workerGroupSpecs"] = [
        _with_fields(_updated_group(old, group), autoscaled, of=old)
        if (old := groups.get(group["groupName"]))
        else group
        for group in config.get("workerGroupSpecs", ())
    ]
    return {"metadata": metadata, "spec": spec}


def added_tolerations(old: Manifest, new: Manifest) -> dict[str, list[Manifest]]:
    """By group, from one cluster spec to the next. Kubernetes lets a Pod gain tolerations, but lose none."""

    def of(spec: Manifest) -> dict[str, list[Manifest]]:
        groups = {group["groupName"]: group for group in spec.get("workerGroupSpecs", ())}
        groups[labels.HEAD_GROUP] = spec["headGroupSpec"]
        return {name: group["template"]["spec"].get("tolerations", []) for name, group in groups.items()}

    before = of(old)
    return {
        name: [each for each in after if each not in before.get(name, ())] for name, after in of(new).items()
    }


def _inherited(service: Service, name: str, spec: Manifest) -> Manifest:
    # That annotation would give the cluster a Service with the name of the route's backend.
    withheld = (*_NOT_INHERITED, labels.ENABLE_SERVE_SERVICE) if service.incremental else _NOT_INHERITED
    return owned_cluster(RAY_SERVICES, service.meta, name, spec, own_annotations=withheld)


def _fixed(cluster: Manifest) -> Manifest:
    return _only(cluster["metadata"].get("annotations", {}), _FIXED_ANNOTATIONS)


def _claimed(cluster: Manifest) -> Manifest:
    """The labels and annotations that follow the service's, noted as ours so that a removal follows too."""
    annotations = _without(cluster["metadata"].get("annotations", {}), _FIXED_ANNOTATIONS)
    claimed = claim({"metadata": {"labels": cluster["metadata"]["labels"], "annotations": annotations}})
    return dict(claimed["metadata"])


def _updated_group(live: Manifest, wanted: Manifest) -> Manifest:
    """The live template stays, since it may hold the storage namespace, or the work of a webhook."""
    pod = _with_fields(live["template"]["spec"], UNHASHED_POD_FIELDS, of=wanted["template"]["spec"])
    return wanted | {"template": live["template"] | {"spec": pod}}


def _with_fields(base: Manifest, keys: tuple[str, ...], *, of: Manifest) -> Manifest:
    """`base`, with `keys` taken from `of`. A key that `of` lacks is removed."""
    return _without(base, keys) | _only(of, keys)


def _only(fields: Manifest, keys: tuple[str, ...]) -> Manifest:
    return {key: fields[key] for key in keys if key in fields}


def _without(fields: Manifest, keys: tuple[str, ...]) -> Manifest:
    return {key: value for key, value in fields.items() if key not in keys}
