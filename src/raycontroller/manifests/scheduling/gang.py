"""The Pods that must start together, and what they ask for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from raycontroller.api import labels
from raycontroller.api.resources import RAY_JOBS
from raycontroller.kube.objects import Manifest, Meta
from raycontroller.kube.quantity import format_quantity, parse_quantity
from raycontroller.kube.resources import Resource
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.containers import requests
from raycontroller.manifests.metadata import APP_LABELS, child, owned_child, without_empty

GANG_LABEL = "ray.io/gang-scheduling-enabled"
SUBMITTER_GROUP = "submittergroup"


class Member(NamedTuple):
    group: str
    pods: int
    pod_spec: Manifest


@dataclass(frozen=True)
class Gang:
    cluster: Cluster
    job: Meta | None = None
    """The RayJob, where that and not its cluster owns the scheduler's objects."""
    submitter: Manifest | None = None
    """The spec of a Pod that needs room, but starts only once the others run."""
    outsiders: Mapping[str, int] = field(default_factory=dict)
    """By group, how many Pods are older than the gang. The scheduler cannot count them, so must not wait."""

    @property
    def owner(self) -> Meta:
        return self.job or self.cluster.meta

    @property
    def size(self) -> int:
        return max(sum(member.pods for member in self._missing()), 1)

    @property
    def resources(self) -> dict[str, str]:
        submitter = [Member(SUBMITTER_GROUP, 1, self.submitter)] if self.submitter else []
        return total_requests([*self._missing(), *submitter])

    def child(self, resource: Resource, metadata: Manifest, spec: Manifest) -> Manifest:
        metadata, spec = {**metadata, "labels": dict(APP_LABELS)}, without_empty(spec)
        if self.job:
            return owned_child(RAY_JOBS, self.job, resource, metadata, spec=spec)
        return child(self.cluster, resource, metadata, spec=spec)

    def _missing(self) -> Iterator[Member]:
        # Pods that the autoscaler adds above the minimum need not start together.
        for member in members(self.cluster, least=self.cluster.spec.autoscaling):
            yield member._replace(pods=max(member.pods - self.outsiders.get(member.group, 0), 0))


def members(cluster: Cluster, *, least: bool) -> Iterator[Member]:
    """With `least`, worker groups count at their minimum."""
    yield Member(labels.HEAD_GROUP, 1, cluster.head.pod_spec)
    for group in cluster.spec.worker_group_specs:
        replicas = min(group.min_replicas, group.desired_replicas) if least else group.desired_replicas
        yield Member(group.group_name, replicas * group.num_of_hosts, group.pod_spec)


def job_of(cluster: Cluster) -> str | None:
    """The name of the RayJob that owns the cluster."""
    owner = cluster.meta.owner
    return owner.name if owner and (owner.group, owner.kind) == (RAY_JOBS.group, RAY_JOBS.kind) else None


def wants_gang(meta: Meta) -> bool:
    return meta.labels.get(GANG_LABEL, "false").lower() != "false"


def total_requests(counted: Iterable[Member]) -> dict[str, str]:
    """Spelled as Go would, since a scheduler that rewrites its object must not cause drift."""
    amounts: dict[str, Decimal] = defaultdict(Decimal)
    binary = set()
    for member in counted:
        for name, text in requests(member.pod_spec):
            amounts[name] += parse_quantity(text) * member.pods
            if text.endswith("i"):
                binary.add(name)
    return {
        name: format_quantity(amount, binary=name in binary and amount % 1024 == 0)
        for name, amount in amounts.items()
        if amount
    }
