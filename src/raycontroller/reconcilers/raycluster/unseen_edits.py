"""Tells from a Pod that KubeRay made whether its group was edited since. No I/O.

KubeRay's own hash is that of its Go types, and cannot be computed here. A wrong yes restarts a cluster, so
the answer is yes only for a value that the group sets and the Pod lacks.
"""

from collections.abc import Iterator
from typing import TypeAlias

from raycontroller.api import labels
from raycontroller.api.raycluster import GroupSpec
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.hashes import TEMPLATE_HASH, UNHASHED_POD_FIELDS
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.observed import Observed

Leaf: TypeAlias = tuple[tuple[str, ...], object]

_REWRITTEN_PARAMS = ("labels", "resources")


def witnesses(blueprint: Blueprint, observed: Observed) -> list[tuple[GroupSpec, Pod]]:
    """One of KubeRay's Pods for each group, if it may have missed an edit that it would have rolled out."""
    resource, spec = observed.resource, blueprint.spec
    is_seen = resource.status.get("observedGeneration") == resource.meta.generation
    if is_seen or spec.upgrade_strategy.type != "Recreate":
        return []
    groups: list[tuple[GroupSpec, list[Pod]]] = [(spec.head_group_spec, observed.heads)]
    groups += [(group, observed.workers.get(group.group_name, [])) for group in spec.worker_group_specs]
    theirs = (
        (group, [pod for pod in pods if TEMPLATE_HASH not in pod.meta.annotations and not pod.deleting])
        for group, pods in groups
    )
    return [(group, pods[0]) for group, pods in theirs if pods]


def was_edited(blueprint: Blueprint, group: GroupSpec, live: Manifest, fresh: Manifest) -> bool:
    """`fresh` is what the server makes of a new Pod, so a webhook's work or a default counts as no edit."""
    ray = group.ray_container["name"]
    has = _comparable(live, ray)
    lacking = {path for path, _ in _comparable(group.template, ray) - has}
    if labels.IN_PLACE_RESIZE in blueprint.cluster.meta.annotations:
        lacking = {path for path in lacking if "resources" not in path}
    differs = any(path in lacking for path, _ in _comparable(fresh, ray) - has)
    return differs or _starts_otherwise(group, live)


def _starts_otherwise(group: GroupSpec, live: Manifest) -> bool:
    """Each operator wraps the command in its own way, so this looks for the user's words in the Pod's."""
    ray = group.ray_container
    words = [*ray.get("command", ()), *ray.get("args", ())]
    words += [
        f"--{name}={value} "
        for name, value in group.ray_start_params.items()
        if name not in _REWRITTEN_PARAMS and value.lower() not in ("true", "false")
    ]
    # A webhook may have put a sidecar first.
    text = " ".join(f"{value} " for _, value in _leaves(live["spec"]["containers"], ()))
    return not all(word in text for word in words)


def _comparable(pod: Manifest, ray: str) -> set[Leaf]:
    metadata = pod.get("metadata", {})
    spec = {key: value for key, value in pod["spec"].items() if key not in UNHASHED_POD_FIELDS}
    parts = {"labels": metadata.get("labels"), "annotations": metadata.get("annotations"), "spec": spec}
    wrapped = [("spec", "containers", ray, field) for field in ("command", "args")]
    return {(path, value) for path, value in _leaves(parts, ()) if path not in wrapped}


def _leaves(node: object, path: tuple[str, ...]) -> Iterator[Leaf]:
    """The entries of a list go by their names, since an operator adds some of its own."""
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _leaves(value, (*path, key))
    elif isinstance(node, list):
        for entry in node:
            yield from _leaves(entry, (*path, entry.get("name", "")) if isinstance(entry, dict) else path)
    elif node is not None:
        yield path, node
