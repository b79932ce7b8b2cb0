"""Tells from a Pod that KubeRay made whether its group was edited since. No I/O.

KubeRay's own hash is that of its Go types, and cannot be computed here. A wrong yes restarts a cluster, so
the answer is yes only for a value that the group sets, a new Pod would have as written, and this one lacks.
"""

import json
from collections.abc import Iterator
from contextlib import suppress

from raycontroller.api import labels
from raycontroller.api.raycluster import GroupSpec
from raycontroller.kube.objects import Manifest
from raycontroller.kube.quantity import parse_quantity
from raycontroller.manifests.hashes import TEMPLATE_HASH, UNHASHED_POD_FIELDS
from raycontroller.manifests.params import flag
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.observed import Observed

type Path = tuple[str, ...]
type Leaf = tuple[Path, object]

# KubeRay may override or respell these where we do not.
_REWRITTEN_PARAMS = ("labels", "resources")
_REWRITTEN_FIELDS = ("schedulerName", "serviceAccount", "serviceAccountName")
_REWRITTEN_KEYS = "ray.io/"


def witnesses(blueprint: Blueprint, observed: Observed) -> list[tuple[GroupSpec, Pod]]:
    """One of KubeRay's Pods for each group, if it may have missed an edit that it would have rolled out."""
    resource, spec, head = observed.resource, blueprint.spec, observed.head
    is_seen = resource.status.get("observedGeneration") == resource.meta.generation
    if is_seen or spec.upgrade_strategy.type != "Recreate":
        return []
    # KubeRay goes by the head's hash alone. Where there is none, or a Pod is older, it has let edits pass.
    if head is None or not head.meta.annotations.get(labels.RECREATE_HASH):
        return []
    groups: list[tuple[GroupSpec, list[Pod]]] = [(spec.head_group_spec, [head])]
    groups += [(group, observed.workers.get(group.group_name, [])) for group in spec.worker_group_specs]
    found = []
    for group, pods in groups:
        theirs = [pod for pod in pods if TEMPLATE_HASH not in pod.meta.annotations and not pod.deleting]
        newest = max(theirs, key=lambda pod: pod.meta.created, default=None)
        if newest and newest.meta.created >= head.meta.created:
            found.append((group, newest))
    return found


def was_edited(group: GroupSpec, live: Manifest, fresh: Manifest) -> bool:
    """`fresh` is what the server makes of a new Pod, so what a webhook rewrites counts as no edit."""
    written, has, would_have = (_comparable(pod, group) for pod in (group.template, live, fresh))
    lacking = {path for path, _ in (written & would_have) - has}
    # Whoever removes a label or an annotation from a running Pod leaves no trace, not even in managedFields.
    maybe_removed = {path for path in lacking if path[0] == "metadata"} - {path for path, _ in has}
    edited = lacking.difference(maybe_removed, _changed_in_place(live))
    return bool(edited) or starts_otherwise(group, live, fresh)


def starts_otherwise(group: GroupSpec, live: Manifest, fresh: Manifest) -> bool:
    """Each operator wraps the command in its own way, so this looks for the user's words in the Pod's."""
    ray = group.ray_container
    words = [(word, word) for word in (*ray.get("command", ()), *ray.get("args", ()))]
    # KubeRay does not trim a value.
    words += [
        (f"{ours} ", f"{flag(name, group.ray_start_params[name])} ")
        for name, value in group.params.items()
        if name not in _REWRITTEN_PARAMS and (ours := flag(name, value))
    ]
    # A webhook may have put a sidecar first.
    has, would_have = (
        "".join(f"{value} " for _, value in _leaves(pod["spec"]["containers"], ())) for pod in (live, fresh)
    )
    return any(ours in would_have and ours not in has and theirs not in has for ours, theirs in words)


def _comparable(pod: Manifest, group: GroupSpec) -> set[Leaf]:
    metadata = {key: pod.get("metadata", {}).get(key) for key in ("labels", "annotations")}
    skipped = (*UNHASHED_POD_FIELDS, *_REWRITTEN_FIELDS)
    spec = {key: value for key, value in pod["spec"].items() if key not in skipped}
    wrapped = [("spec", "containers", group.ray_container["name"], field) for field in ("command", "args")]
    return {
        (path, spelling)
        for path, value in _leaves({"metadata": metadata, "spec": spec}, ())
        if path not in wrapped and not path[-1].startswith(_REWRITTEN_KEYS)
        for spelling in _spellings(path, value)
    }


def _spellings(path: Path, value: object) -> list[object]:
    if path[-1] == "image" and isinstance(value, str):
        # Its name and tag outlast a webhook that picks a mirror or pins a digest.
        return [value, value.partition("@")[0].rpartition("/")[2]]
    if "resources" in path or path[-1] == "sizeLimit":
        with suppress(ValueError):
            return [parse_quantity(str(value))]
    return [value]


def _changed_in_place(pod: Manifest) -> Iterator[Path]:
    """What others than its maker have set on the running Pod, such as an annotation or a resized limit."""

    def paths(fields: Manifest, path: Path) -> Iterator[Path]:
        yield path
        for key, inner in fields.items():
            kind, _, name = key.partition(":")
            yield from paths(inner, (*path, json.loads(name).get("name", "") if kind == "k" else name))

    for entry in pod["metadata"].get("managedFields", ()):
        fields = entry.get("fieldsV1", {})
        if "f:ownerReferences" not in fields.get("f:metadata", {}):
            yield from paths(fields, ())


def _leaves(node: object, path: Path) -> Iterator[Leaf]:
    """The entries of a list go by their names, since an operator adds some of its own."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _leaves(value, (*path, key))
    elif isinstance(node, list):
        for entry in node:
            yield from _leaves(entry, (*path, entry.get("name", "")) if isinstance(entry, dict) else path)
    elif node is not None:
        yield path, node
