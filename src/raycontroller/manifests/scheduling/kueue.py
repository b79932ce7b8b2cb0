"""What Kueue's writes tell of its decisions."""

from raycontroller.api.validation.salvage import salvage_field
from raycontroller.kube.resources import Resource

PREFIX = "kueue.x-k8s.io/"


def was_admitted_as(kind: Resource, cluster_spec: object) -> bool:
    """Whether the templates are those of an admitted `kind`. Kueue adds the name of its Workload to them.

    The queue's label does not tell: a cluster inherits it, and is queued by itself if Kueue is not set up
    for its owner's kind.
    """
    path = ("headGroupSpec", "template", "metadata", "annotations", f"{PREFIX}workload")
    workload = salvage_field(cluster_spec, *path, default="")
    return workload.startswith(f"{kind.kind.lower()}-")
