"""Lays the fields that we want over a live object, and leaves everyone else's alone.

Server-side apply would do this, but it needs the patch verb, which KubeRay's role lacks for most kinds. So a
child carries the names of the fields that we set last time, and one that we no longer want is removed.
"""

from collections.abc import Callable
from typing import Any

import orjson

from raycontroller.kube.objects import Manifest

OUR_FIELDS = "ray.io/managed-fields"

# Lists whose entries have owners of their own, and what tells the entries apart. Any other list is all ours.
_KEYED_LISTS: dict[str, Callable[[Any], str]] = {
    "finalizers": str,
    "ownerReferences": lambda reference: reference["uid"],
    "ports": lambda port: port.get("name", ""),
}
# A key that someone adds to one of these maps changes what ours mean.
_WHOLE_MAPS = ("podSelector", "selector")


def claim(wanted: Manifest) -> Manifest:
    """`wanted`, with the note of which fields it sets."""
    metadata = _without(wanted["metadata"], "name", "namespace", "ownerReferences")
    shape = _shape(_without({**wanted, "metadata": metadata}, "apiVersion", "kind"))
    note = orjson.dumps(shape, option=orjson.OPT_SORT_KEYS).decode()
    annotations = {**wanted["metadata"].get("annotations", {}), OUR_FIELDS: note}
    return {**wanted, "metadata": {**wanted["metadata"], "annotations": annotations}}


def merge(live: Manifest, claimed: Manifest) -> Manifest:
    """What to store. It equals `live` if nothing has to change."""
    try:
        before = orjson.loads(live["metadata"].get("annotations", {}).get(OUR_FIELDS, "{}"))
    except orjson.JSONDecodeError:
        before = {}
    merged: Manifest = _merge(live, _without(claimed, "apiVersion", "kind"), before, "")
    return merged


def _merge(live: Any, wanted: Any, before: Any, field: str) -> Any:
    """`before` is the `_shape` of what we set last time.

    `field` is the key that holds these values. It is empty at the top, and for a list's entries by key.
    """
    if field in _KEYED_LISTS and isinstance(wanted, list):
        entries = list(_merge(_by_key(live, field), _by_key(wanted, field), before, "").values())
        return _without_clashes(entries, wanted) if field == "ports" else entries
    if field in _WHOLE_MAPS or not isinstance(wanted, dict):
        return wanted

    merged = dict(live) if isinstance(live, dict) else {}
    before = before if isinstance(before, dict) else {}
    for key in (before.keys() & merged.keys()) - wanted.keys():
        # Others may have added to a map or a list that we started. An entry of a list goes whole.
        is_shared = before[key] and field and isinstance(merged[key], dict | list)
        merged[key] = _merge(merged[key], type(merged[key])(), before[key], key) if is_shared else None
        if not merged[key]:
            del merged[key]
    for key, value in wanted.items():
        # The server stores no empty or false field.
        if key in merged or not (value is False or value in (None, "", [], {})):
            merged[key] = _merge(merged.get(key), value, before.get(key), key)
    return merged


def _without_clashes(ports: list[Manifest], ours: list[Manifest]) -> list[Manifest]:
    """The server refuses a repeated number, so a port with one of ours under another name has to go."""

    def number(port: Manifest) -> object:
        return port.get("port"), port.get("protocol", "TCP")

    names, numbers = _by_key(ours, "ports"), set(map(number, ours))
    return [port for port in ports if port.get("name", "") in names or number(port) not in numbers]


def _shape(value: Any, field: str = "") -> Manifest:
    """The tree of its keys, without the values."""
    if field in _KEYED_LISTS and isinstance(value, list):
        value = _by_key(value, field)
    if field in _WHOLE_MAPS or not isinstance(value, dict):
        return {}
    return {key: _shape(each, key) for key, each in value.items()}


def _by_key(entries: list[Any] | None, field: str) -> Manifest:
    return {_KEYED_LISTS[field](entry): entry for entry in entries or ()}


def _without(mapping: Manifest, *keys: str) -> Manifest:
    return {key: value for key, value in mapping.items() if key not in keys}
