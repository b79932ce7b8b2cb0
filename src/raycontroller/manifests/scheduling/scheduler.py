"""What every gang scheduler answers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from raycontroller.api.rayjob import RayJobSpec
from raycontroller.kube.objects import Manifest, Meta
from raycontroller.kube.resources import Resource
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.scheduling.gang import Gang, job_of

UNSUPPORTED = "UnsupportedByScheduler"


@dataclass(frozen=True, slots=True)
class Marks:
    """What hands a Pod to a scheduler. It wins over the template."""

    spec: Manifest = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)

    def put_on(self, metadata: Manifest, spec: Manifest) -> None:
        spec |= self.spec
        for key, ours in (("labels", self.labels), ("annotations", self.annotations)):
            if ours:
                metadata[key] = {**metadata.get(key, {}), **ours}


class Scheduler(ABC):
    """Every method is pure. The defaults suit a scheduler that needs no object and supports everything."""

    names: ClassVar[Mapping[Resource, str]] = {}
    """The kinds of its objects in the order of creation, and their names with `{}` for the owner's."""
    groups_jobs: ClassVar[bool] = False
    """Whether a RayJob owns the objects in place of its cluster."""
    immutable: ClassVar[bool] = False
    """Whether its objects are replaced when `is_stale`, and never updated."""
    protection: ClassVar[str | None] = None
    """A finalizer that would keep an object for as long as its Pods run."""

    @abstractmethod
    def marks(self, cluster: Cluster, group: str) -> Marks:
        """For the Pods of the head's group or of a worker group."""

    def leaves_to_job(self, cluster: Cluster) -> bool:
        """Whether the cluster's RayJob has the objects, so that the cluster needs none."""
        return self.groups_jobs and bool(job_of(cluster))

    def submitter_marks(self, job: Meta, cluster: Cluster | None) -> Marks:
        """`cluster` is None for a job on someone else's."""
        return Marks()

    def cluster_labels(self, job: Meta) -> Mapping[str, str]:
        """Those of a RayJob's cluster, besides the job's own."""
        return {}

    def cluster_annotations(self, gang: Gang) -> Mapping[str, str]:
        """What a RayJob's cluster carries for the scheduler."""
        return {}

    def objects(self, gang: Gang) -> Mapping[Resource, Manifest]:
        """Raises InvalidSpec."""
        return {}

    def has_joined(self, pod: Meta) -> bool:
        """Whether the Pod counts towards those objects."""
        return True

    def is_stale(self, live: Manifest, wanted: Manifest) -> bool:
        return False

    def cluster_caveat(self, cluster: Cluster) -> str | None:
        """Why the cluster runs without the gang that it asks for."""
        return None

    def job_refusal(self, spec: RayJobSpec) -> str | None:
        """Why the job cannot start."""
        return None


def copied_labels(meta: Meta, names: Mapping[str, str]) -> dict[str, str]:
    """The values of the labels in `names`, under the keys that it maps them to."""
    return {to: value for name, to in names.items() if (value := meta.labels.get(name))}
