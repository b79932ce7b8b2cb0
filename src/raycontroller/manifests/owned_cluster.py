"""The RayCluster that a RayJob or a RayService owns."""

from collections.abc import Collection, Mapping

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.objects import Manifest, Meta
from raycontroller.kube.resources import Resource
from raycontroller.manifests.metadata import owned_child
from raycontroller.runtime.merge import OUR_FIELDS

# These are about the object that carries them. `Meta` has dropped kubectl's last-applied one already.
_NOT_INHERITED = (labels.PAUSED, labels.OPERATOR_VERSION, labels.RECREATE_HASH, OUR_FIELDS)


def owned_cluster(
    kind: Resource,
    owner: Meta,
    name: str,
    spec: Manifest,
    *,
    more_labels: Mapping[str, str] | None = None,
    more_annotations: Mapping[str, str] | None = None,
    own_annotations: Collection[str] = (),
) -> Manifest:
    """It inherits the owner's labels and annotations, except ours and the kind's `own_annotations`.

    `spec` is the embedded one as it is stored, so that fields which we do not know survive.
    """
    withheld = {*_NOT_INHERITED, *own_annotations}
    inherited = {key: value for key, value in owner.annotations.items() if key not in withheld}
    metadata = {
        "name": name,
        "labels": {**owner.labels, **(more_labels or {})},
        "annotations": {**inherited, **(more_annotations or {})},
    }
    return owned_child(kind, owner, RAY_CLUSTERS, metadata, spec=spec)
