"""Keeps the clusters of one service out of each other's stored state."""

from raycontroller.api import labels
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.cluster import STORAGE_NAMESPACE
from raycontroller.manifests.containers import variable

_USERS_VALUE = "RAY_SERVICE_STORAGE_NAMESPACE"


def set_storage_apart(cluster: Manifest) -> None:
    """Appends the RayCluster's name to any storage namespace or path that the user chose.

    The defaults need nothing, since they come from each cluster's own UID or name.
    """
    name, annotations = cluster["metadata"]["name"], cluster["metadata"]["annotations"]
    options = cluster["spec"].get("gcsFaultToleranceOptions", {})
    for holder, key in (
        (annotations, labels.EXTERNAL_STORAGE_NAMESPACE),
        (options, "externalStorageNamespace"),
    ):
        if holder.get(key):
            holder[key] += f"-{name}"

    head = cluster["spec"]["headGroupSpec"]["template"]["spec"]["containers"][0]
    if "env" in head:
        head["env"] = [derived for entry in head["env"] for derived in _derive_variable(entry, name)]

    if (volume := options.get("storage", {})).get("claimName"):
        volume["subPath"] = "-".join(filter(None, (volume.get("subPath", "").rstrip("/"), name)))


def _derive_variable(entry: Manifest, suffix: str) -> list[Manifest]:
    if entry["name"] != STORAGE_NAMESPACE:
        return [entry]
    if "valueFrom" not in entry:
        return [variable(STORAGE_NAMESPACE, f"{entry.get('value', '')}-{suffix}")]
    # Only the kubelet can read the value, so it also does the joining.
    return [{**entry, "name": _USERS_VALUE}, variable(STORAGE_NAMESPACE, f"$({_USERS_VALUE})-{suffix}")]
