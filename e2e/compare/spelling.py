"""Gives one spelling to what Kubernetes takes for the same, and keys to the entries of lists."""

import json
import re
from contextlib import suppress
from itertools import product
from typing import Any

from raycontroller.insight.kinds import RAY_KINDS
from raycontroller.kube.objects import Manifest
from raycontroller.kube.quantity import format_quantity, parse_quantity

FIRST = "(first)"
"""The key of a Pod's first container, which runs Ray or submits the job, whatever its name."""
PARAMS = "ray start"
"""The field of a container that gets the parameters of its generated command."""
START = "<ray start>"
"""Marks where the container's script has that command."""

_START_VARIABLE = "KUBERAY_GEN_RAY_START_CMD"
_TASK_GROUPS = "yunikorn.apache.org/task-groups"
_KEYS = {"volumeMounts": "mountPath", "volumes": "name", "workerGroupSpecs": "groupName"}
_UNORDERED = ("dnsNames", "finalizers", "ipAddresses", "usages")
# The Gateway API's own CRDs would fill these in.
_DEFAULTS = {
    "backendRefs": {"group": "", "kind": "Service"},
    "listeners": {"allowedRoutes": {"namespaces": {"from": "Same"}}},
    "parentRefs": {"group": "gateway.networking.k8s.io", "kind": "Gateway"},
}


def respell(manifest: Manifest) -> Manifest:
    if manifest["kind"] in RAY_KINDS:
        manifest = manifest | {part: _without_zeros(manifest.get(part, {})) for part in ("spec", "status")}
    elif manifest["kind"] == "Role":
        manifest = manifest | {"rules": _grants(manifest.get("rules") or [])}
    elif manifest["kind"] == "NetworkPolicy":
        spec = manifest["spec"]
        sides = {"ingress": "from", "egress": "to"}
        manifest = manifest | {
            "spec": spec | {way: _openings(spec.get(way, []), sides[way]) for way in sides}
        }
    return _respell(manifest)


def _respell(value: Any, key: str = "", parent: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _respell(item, name, key) for name, item in value.items()}
    if isinstance(value, list):
        return _list([_respell(item) for item in value], key)
    if key == _TASK_GROUPS:
        with suppress(ValueError):
            return _respell(json.loads(value))
    if parent in ("limits", "minResource", "minResources", "requests") or key in ("size", "sizeLimit"):
        with suppress(ValueError):
            return format_quantity(parse_quantity(value), binary=True)
    return value


def _list(items: list[Any], key: str) -> Any:
    if key in ("containers", "initContainers"):
        names = [each.get("name", "") for each in items]
        keys = [FIRST, *names[1:]] if key == "containers" else names
        return {"(order)": names, **dict(zip(keys, map(_container, items), strict=False))}
    if key == "env":
        return _variables(items)
    if key == "ports":
        return {each.get("name") or _compact(each): each for each in items}
    if key in _KEYS:
        return {each.get(_KEYS[key], ""): each for each in items}
    if key in _DEFAULTS:
        return [_DEFAULTS[key] | each for each in items]
    return sorted(items) if key in _UNORDERED else items


def _variables(env: list[Manifest]) -> Manifest:
    """The last of a name takes effect. Order matters only in that `$(NAME)` sees earlier entries alone."""
    found: Manifest = {}
    for entry in env:
        seen = sorted(found.keys() & re.findall(r"\$\((\w+)\)", entry.get("value", "")))
        source = {key: value for key, value in entry.items() if key != "name"}
        found[entry.get("name", "")] = source | ({"expands": seen} if seen else {})
    return found


def _container(container: Manifest) -> Manifest:
    container = {key: value for key, value in container.items() if (key, value) != ("securityContext", {})}
    start = container.get("env", {}).get(_START_VARIABLE, {}).pop("value", None)
    if not start:
        return container
    # Quotes stay, since the shell gives them a meaning.
    program, *flags = re.split(r" +--(?=[a-z])", start.strip(" "))
    params = {name: equals + value for name, equals, value in (flag.partition("=") for flag in flags)}
    args = [each.replace(start, START) for each in container.get("args", ())]
    return container | {"args": args, PARAMS: {"(program)": program, **params}}


def _grants(rules: list[Manifest]) -> Manifest:
    """The names of the objects that each verb may be used on."""
    grants: Manifest = {}
    for rule in rules:
        for verb, resource, group in product(rule["verbs"], rule["resources"], rule["apiGroups"]):
            names = grants.setdefault(f"{verb} {resource}.{group}".removesuffix("."), [])
            names += rule.get("resourceNames", ["*"])
    return grants


def _openings(rules: list[Manifest], side: str) -> Manifest:
    """One for each peer and port. An empty one stands for all."""
    pairs = (pair for rule in rules for pair in product(rule.get(side) or [{}], rule.get("ports") or [{}]))
    return {f"{_compact(peer)} on {_compact(port)}": {"peer": peer, "port": port} for peer, port in pairs}


def _without_zeros(value: Any) -> Any:
    """A client written in Go adds or drops these. Where one has a meaning, it shows in the children."""
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _without_zeros(item))}
    return [_without_zeros(item) for item in value] if isinstance(value, list) else value


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True)
