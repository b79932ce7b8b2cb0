"""Apache YuniKorn: every Pod carries the description of the whole gang."""

import json
from collections.abc import Mapping

from raycontroller.kube.objects import Manifest, Meta
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.metadata import without_empty
from raycontroller.manifests.scheduling.gang import (
    SUBMITTER_GROUP,
    Gang,
    Member,
    members,
    total_requests,
    wants_gang,
)
from raycontroller.manifests.scheduling.scheduler import Marks, Scheduler, copied_labels

_SPEC = {"schedulerName": "yunikorn"}
_LABELS = {"yunikorn.apache.org/app-id": "applicationId", "yunikorn.apache.org/queue": "queue"}
_TASK_GROUP = "yunikorn.apache.org/task-group-name"
_TASK_GROUPS = "yunikorn.apache.org/task-groups"
_PLACEMENT = ("nodeSelector", "tolerations", "affinity")


class YuniKorn(Scheduler):
    def marks(self, cluster: Cluster, group: str) -> Marks:
        described = self.cluster_annotations(Gang(cluster))
        annotations = {**described, _TASK_GROUP: group} if described else {}
        return Marks(_SPEC, copied_labels(cluster.meta, _LABELS), annotations)

    def submitter_marks(self, job: Meta, cluster: Cluster | None) -> Marks:
        return self.marks(cluster, SUBMITTER_GROUP) if cluster else Marks(_SPEC, copied_labels(job, _LABELS))

    def cluster_labels(self, job: Meta) -> Mapping[str, str]:
        return copied_labels(job, _LABELS)

    def cluster_annotations(self, gang: Gang) -> Mapping[str, str]:
        if not wants_gang(gang.owner):
            return {}
        return {_TASK_GROUPS: gang.owner.annotations.get(_TASK_GROUPS) or _task_groups(gang)}


def _task_groups(gang: Gang) -> str:
    submitter = [Member(SUBMITTER_GROUP, 1, gang.submitter)] if gang.submitter else []
    # YuniKorn discards the whole list if one entry has no members.
    groups = [_task_group(each) for each in (*members(gang.cluster, least=True), *submitter) if each.pods]
    return json.dumps(groups, separators=(",", ":"))


def _task_group(member: Member) -> Manifest:
    return {
        "name": member.group,
        "minMember": member.pods,
        "minResource": total_requests([member._replace(pods=1)]),
        **without_empty({key: member.pod_spec.get(key) for key in _PLACEMENT}),
    }
