"""Lays what a body asks for over a stored spec, and keeps all that a body cannot express."""

from typing import Any

from raycontroller.apiserver.translate.volumes import volumes_reply
from raycontroller.kube.objects import Manifest

# Their keys are the user's, so one that the body lacks is one that the user removed.
_WHOLE_MAPS = frozenset(
    ("annotations", "capabilities", "headServiceAnnotations", "labels", "rayStartParams", "resources")
)


def overlay(stored: Manifest, wanted: Manifest) -> Manifest:
    """None in `wanted` removes a field. Over an empty `stored`, this gives a spec to create."""
    result = dict(stored)
    for key, value in wanted.items():
        laid = _field(key, stored.get(key), value)
        if laid is None:
            result.pop(key, None)
        else:
            result[key] = laid
    return result


def _field(key: str, stored: Any, wanted: Any) -> Any:
    if wanted is None or key in _WHOLE_MAPS:
        return wanted
    if key == "workerGroupSpecs":
        by_name = {group["groupName"]: group for group in stored or ()}
        return [overlay(by_name.get(group["groupName"], {}), group) for group in wanted]
    if key == "containers":
        ray, *sidecars = stored or [{}]
        # The name and the ports are only our first offer.
        return [
            overlay(ray, wanted[0]) | {key: ray[key] for key in ("name", "ports") if key in ray},
            *sidecars,
        ]
    if not isinstance(wanted, dict):
        return wanted
    if "containers" in wanted and (stored or {}).get("containers"):
        wanted = _with_foreign_volumes(stored, wanted)
    return overlay(stored or {}, wanted) or None


def _with_foreign_volumes(stored: Manifest, wanted: Manifest) -> Manifest:
    """Keeps the volumes and mounts that no reply shows, such as a sidecar's."""
    (ray, *sidecars), [new] = stored["containers"], wanted["containers"]
    shown = {(each["name"], each.get("mountPath")) for each in volumes_reply(stored, ray)}
    volumes, mounts = wanted.get("volumes") or [], new.get("volumeMounts") or []
    taken = {each["mountPath"] for each in mounts}
    kept = [
        each
        for each in ray.get("volumeMounts", ())
        if (each["name"], each["mountPath"]) not in shown and each["mountPath"] not in taken
    ]
    others = (*sidecars, *stored.get("initContainers", ()), {"volumeMounts": kept})
    needed = {each["name"] for container in others for each in container.get("volumeMounts", ())}
    dropped = {name for name, _ in shown} - needed | {each["name"] for each in volumes}
    return wanted | {
        "containers": [new | {"volumeMounts": mounts + kept or None}],
        "volumes": volumes + [each for each in stored.get("volumes", ()) if each["name"] not in dropped]
        or None,
    }
