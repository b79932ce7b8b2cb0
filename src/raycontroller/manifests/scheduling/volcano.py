"""Volcano: every workload gets a PodGroup."""

from collections.abc import Mapping
from typing import ClassVar

from raycontroller.api.validation import InvalidSpec
from raycontroller.kube.objects import Manifest, Meta
from raycontroller.kube.resources import Resource
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.scheduling.gang import SUBMITTER_GROUP, Gang, job_of
from raycontroller.manifests.scheduling.scheduler import Marks, Scheduler, copied_labels

POD_GROUPS = Resource("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups")
PRIORITY_CLASS = "ray.io/priority-class-name"

_NAME = "ray-{}-pg"
_SPEC = {"schedulerName": "volcano"}
_QUEUE = "volcano.sh/queue-name"
_TOPOLOGY_MODE = "volcano.sh/network-topology-mode"
_HIGHEST_TIER = "volcano.sh/network-topology-highest-tier-allowed"
_GROUP_NAME = "scheduling.k8s.io/group-name"


class Volcano(Scheduler):
    names: ClassVar[Mapping[Resource, str]] = {POD_GROUPS: _NAME}
    groups_jobs = True

    def marks(self, cluster: Cluster, group: str) -> Marks:
        return _member(cluster.meta, job_of(cluster) or cluster.name, group)

    def submitter_marks(self, job: Meta, cluster: Cluster | None) -> Marks:
        if cluster:
            return _member(job, job.name, SUBMITTER_GROUP)
        # Volcano makes a PodGroup for a Pod that names none, in the queue of this annotation.
        return Marks(_SPEC, annotations=copied_labels(job, {_QUEUE: "scheduling.volcano.sh/queue-name"}))

    def cluster_annotations(self, gang: Gang) -> Mapping[str, str]:
        return _member(gang.owner, gang.owner.name, "").annotations

    def objects(self, gang: Gang) -> Mapping[Resource, Manifest]:
        owner = gang.owner
        # Volcano's plugins take their options from annotations.
        annotations = {key: text for key, text in owner.annotations.items() if not key.startswith("ray.io/")}
        spec = {
            "minMember": gang.size,
            "minResources": gang.resources,
            "networkTopology": _topology(owner),
            **copied_labels(owner, {_QUEUE: "queue", PRIORITY_CLASS: "priorityClassName"}),
        }
        metadata = {"name": _NAME.format(owner.name), "annotations": annotations}
        return {POD_GROUPS: gang.child(POD_GROUPS, metadata, spec)}

    def has_joined(self, pod: Meta) -> bool:
        return _GROUP_NAME in pod.annotations


def _member(meta: Meta, owner: str, group: str) -> Marks:
    return Marks(
        _SPEC,
        copied_labels(meta, {_QUEUE: _QUEUE, PRIORITY_CLASS: PRIORITY_CLASS}),
        {_GROUP_NAME: _NAME.format(owner), "volcano.sh/task-spec": group},
    )


def _topology(owner: Meta) -> Manifest:
    mode, tier = owner.labels.get(_TOPOLOGY_MODE), owner.labels.get(_HIGHEST_TIER)
    if not mode:
        return {}
    if tier and not tier.isdecimal():
        field = f"metadata.labels[{_HIGHEST_TIER}]"
        raise InvalidSpec(field, "must be a whole number", "InvalidSchedulerLabel")
    return {"mode": mode, **({"highestTierAllowed": int(tier)} if tier else {})}
