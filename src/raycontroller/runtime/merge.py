"""Lays the fields that we want over a live object, and leaves everyone else's alone.

Server-side apply would do this, but it needs the patch verb, which KubeRay's role lacks for most kinds. So a
child carries the names of the fields that we set last time, and one that we no longer want is removed.
"""

from typing import Any

import orjson

from raycontroller.kube.objects import Manifest

OUR_FIELDS = "ray.io/managed-fields"

# Lists whose entries have owners of their own, and what tells the entries apart. Any other list is all ours.
_KEYED_LISTS = {"ports": "name", "ownerReferences": "uid"}
# A key that someone adds to one of these maps changes what ours mean.
_WHOLE_MAPS = ("selector",)


def claim(wanted: Manifest) -> Manifest:
    """`wanted`, with the note of which fields it sets."""
    shape = _shape(
        {**wanted, "metadata": _without(wanted["metadata"], "name", "namespace", "ownerReferences")}
    )
    note = orjson.dumps(_without(shape, "apiVersion", "kind"), option=orjson.OPT_SORT_KEYS).decode()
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
    if field in _KEYED_LISTS and isinstance(wanted, list):
        return list(_merge(_by_key(live, field), _by_key(wanted, field), before, "").values())
    if field in _WHOLE_MAPS:
        return wanted
    if not isinstance(wanted, dict):
        return live if _covers(live, wanted) else wanted

    merged = dict(live) if isinstance(live, dict) else {}
    before = before if isinstance(before, dict) else {}
    for key in before.keys() - wanted.keys():
        # Others may have added to a map or a keyed list that we started.
        if (
            before[key]
            and key in merged
            and (rest := _merge(merged[key], type(merged[key])(), before[key], key))
        ):
            merged[key] = rest
        else:
            merged.pop(key, None)
    for key, value in wanted.items():
        if key in merged or value not in (None, "", [], {}):  # The server drops what is empty.
            merged[key] = _merge(merged.get(key), value, before.get(key), key)
    return merged


def _covers(live: Any, wanted: Any) -> bool:
    """Whether `live` is `wanted` with at most the server's defaults added."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(_covers(live.get(key), value) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(live) == len(wanted) and all(map(_covers, live, wanted))
    return live == wanted or (live is None and not wanted)


def _shape(value: Any, field: str = "") -> Manifest:
    if field in _KEYED_LISTS and isinstance(value, list):
        value = _by_key(value, field)
    if field in _WHOLE_MAPS or not isinstance(value, dict):
        return {}
    return {key: _shape(each, key) for key, each in value.items()}


def _by_key(entries: list[Manifest] | None, field: str) -> Manifest:
    return {entry.get(_KEYED_LISTS[field], ""): entry for entry in entries or ()}


def _without(mapping: Manifest, *keys: str) -> Manifest:
    return {key: value for key, value in mapping.items() if key not in keys}
