"""Lays what a body asks for over a stored spec, and keeps all that a body cannot express."""

from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import Any, NamedTuple

from raycontroller.apiserver.translate.environment import environment_reply
from raycontroller.apiserver.translate.volumes import updated_mount, updated_volume, volumes_reply
from raycontroller.kube.objects import Manifest

# Their keys are the user's, so one that the body lacks is one that the user removed.
_WHOLE_MAPS = frozenset(
    ("annotations", "capabilities", "headServiceAnnotations", "labels", "rayStartParams", "resources")
)


class _List(NamedTuple):
    """A list whose entries can say more than a reply shows of them."""

    identify: Callable[[Manifest], Hashable]
    update: Callable[[Manifest, Manifest], Manifest]


def _updated_variable(stored: Manifest, wanted: Manifest) -> Manifest:
    return stored if environment_reply([stored]) == environment_reply([wanted]) else wanted


def _source_of(entry: Manifest) -> Hashable:
    return tuple(entry.get(kind, {}).get("name") for kind in ("configMapRef", "secretRef"))


_LISTS = {
    "env": _List(itemgetter("name"), _updated_variable),
    "envFrom": _List(_source_of, lambda stored, _: stored),
    "volumeMounts": _List(itemgetter("mountPath"), updated_mount),
    "volumes": _List(itemgetter("name"), updated_volume),
}


def overlay(stored: Manifest, wanted: Manifest) -> Manifest:
    """None in `wanted` removes a field. Over an empty `stored`, this gives a spec to create."""
    result = dict(stored)
    for key, value in _with_unseen(stored, wanted).items():
        laid = _field(key, stored.get(key), value)
        if laid is None:
            result.pop(key, None)
        else:
            result[key] = laid
    return result


def _field(key: str, stored: Any, wanted: Any) -> Any:
    if wanted is None or key in _WHOLE_MAPS:
        return wanted
    if key in _LISTS and stored:
        return _entries(_LISTS[key], stored, wanted)
    if key == "workerGroupSpecs":
        by_name = {group["groupName"]: group for group in stored or ()}
        return [overlay(by_name.get(group["groupName"], {}), group) for group in wanted]
    if key == "containers":
        ray, *sidecars = stored or [{}]
        # A body cannot give a container's name or ports, so the stored ones stay.
        return [
            overlay(ray, wanted[0]) | {key: ray[key] for key in ("name", "ports") if key in ray},
            *sidecars,
        ]
    if not isinstance(wanted, dict):
        return wanted
    return overlay(stored or {}, wanted) or None


def _entries(kind: _List, stored: Sequence[Manifest], wanted: Sequence[Manifest]) -> list[Manifest]:
    new = {kind.identify(each): each for each in wanted}
    old = {name: each for each in stored if (name := kind.identify(each)) in new}
    # Someone else's order stays: `$(NAME)` depends on it, and a new one would replace the cluster.
    is_in_our_order = list(old) == [name for name in new if name in old]
    order = new if is_in_our_order else old | new
    return [kind.update(old[name], new[name]) if name in old else new[name] for name in order]


def _with_unseen(stored: Manifest, wanted: Manifest) -> Manifest:
    """Adds the entries of lists that no reply shows, and that no caller can therefore mean to remove."""
    if "env" in wanted:
        names = {each["name"] for each in wanted["env"] or ()}
        unseen = [each for each in stored.get("env", ()) if not environment_reply([each])]
        return _extended(wanted, "env", [each for each in unseen if each["name"] not in names])
    if "autoscalerOptions" in wanted and (options := stored.get("autoscalerOptions")):
        head_pod = stored.get("headGroupSpec", {}).get("template", {}).get("spec", {})
        new = wanted["autoscalerOptions"]
        return wanted | {
            "autoscalerOptions": _extended(new, "volumeMounts", _unseen_mounts(head_pod, options, new))
        }
    if "containers" in wanted and stored.get("containers"):
        named = wanted["imagePullSecrets"] or ()
        further = [each for each in stored.get("imagePullSecrets", [])[1:] if each not in named]
        return _extended(_with_foreign_volumes(stored, wanted), "imagePullSecrets", further)
    return wanted


def _with_foreign_volumes(stored: Manifest, wanted: Manifest) -> Manifest:
    """Keeps the volumes and mounts that no reply shows, such as a sidecar's."""
    (ray, *sidecars), [new] = stored["containers"], wanted["containers"]
    kept = _unseen_mounts(stored, ray, new)
    others = (*sidecars, *stored.get("initContainers", ()), {"volumeMounts": kept})
    needed = {each["name"] for container in others for each in container.get("volumeMounts", ())}
    shown = {each["name"] for each in volumes_reply(stored, ray)}
    dropped = shown - needed | {each["name"] for each in wanted["volumes"] or ()}
    foreign = [each for each in stored.get("volumes", ()) if each["name"] not in dropped]
    return _extended(wanted, "volumes", foreign) | {"containers": [_extended(new, "volumeMounts", kept)]}


def _unseen_mounts(pod: Manifest, stored: Manifest, wanted: Manifest) -> list[Manifest]:
    taken = {each.get("mountPath") for each in (*volumes_reply(pod, stored), *(wanted["volumeMounts"] or ()))}
    return [each for each in stored.get("volumeMounts", ()) if each["mountPath"] not in taken]


def _extended(wanted: Manifest, key: str, more: list[Manifest]) -> Manifest:
    return wanted | {key: (wanted[key] or []) + more or None}
