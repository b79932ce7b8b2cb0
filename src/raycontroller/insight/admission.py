"""What the API server does to a Ray resource, with no server: the CRD's checks and its defaults."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import cache
from typing import Any

from raycontroller.api.raycluster.spec import KNOWN_MANAGER, MULTI_KUEUE, THIS_OPERATOR
from raycontroller.api.schema.builtin import builtin_schema
from raycontroller.api.schema.kinds import KINDS
from raycontroller.api.schema.structural import structural_schema
from raycontroller.api.validation.errors import Problem
from raycontroller.kube.objects import Manifest
from raycontroller.kube.quantity import QUANTITY_PATTERN

UNKNOWN = "is not a known field"

_ANYTHING: Manifest = {"x-kubernetes-preserve-unknown-fields": True}
# A file that was saved from `kubectl get` has these.
_SET_BY_THE_SERVER = (
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
)
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "array": ((list,), "must be a list"),
    "boolean": ((bool,), "must be true or false, without quotes"),
    "integer": ((int,), "must be a whole number, without quotes"),
    "number": ((int, float), "must be a number, without quotes"),
    "object": ((dict,), "must be a map"),
    "string": ((str,), "must be text; put a number or a word such as true in quotes"),
    "int-or-string": ((int, str), "must be a whole number or text; put a fraction in quotes"),
}


def admit(manifest: Manifest) -> tuple[Manifest, list[Problem]]:
    """The manifest as it would be stored, without its unknown fields. No problem quotes a value."""
    problems: list[Problem] = []
    return _admit(manifest, _schema(manifest["kind"]), "", problems), problems


@cache
def _schema(kind: str) -> Manifest:
    [spec] = (each.spec for each in KINDS if each.resource.kind == kind)
    metadata = builtin_schema("V1ObjectMeta")["properties"] | {"generateName": {"type": "string"}}
    properties = dict.fromkeys(("apiVersion", "kind", "status"), _ANYTHING) | {
        "metadata": {"type": "object", "properties": metadata | dict.fromkeys(_SET_BY_THE_SERVER, _ANYTHING)},
        "spec": structural_schema(spec),
    }
    return {"type": "object", "properties": properties}


def _admit(value: Any, schema: Manifest, field: str, problems: list[Problem]) -> Any:
    type_ = "int-or-string" if schema.get("x-kubernetes-int-or-string") else schema.get("type")
    if type_ is None:
        return value
    allowed, demand = _TYPES[type_]
    if type(value) not in allowed:
        problems.append(Problem(field, "is empty; fill it in or remove it" if value is None else demand))
        return value
    if isinstance(value, dict):
        return _admit_map(value, schema, field, problems)
    if isinstance(value, list):
        value = [_admit(item, schema["items"], f"{field}[{at}]", problems) for at, item in enumerate(value)]
        problems += _repeats(value, schema, field)
    problems += (Problem(field, message) for message in _broken_bounds(value, schema))
    return value


def _admit_map(given: Manifest, schema: Manifest, field: str, problems: list[Problem]) -> Manifest:
    known, prefix = schema.get("properties", {}), f"{field}." if field else ""
    others = _ANYTHING if schema.get("x-kubernetes-preserve-unknown-fields") else None
    stored = {name: each["default"] for name, each in known.items() if "default" in each}
    meant = []
    for name, value in given.items():
        if (inner := known.get(name, schema.get("additionalProperties", others))) is None:
            close = get_close_matches(name[:100], known, n=1, cutoff=0.7)
            hint = f"did you mean {close[0]}?" if close else "check its spelling and indentation"
            problems.append(Problem(prefix + name, f"{UNKNOWN}; {hint}"))
            meant += close
        elif value is not None:
            stored[name] = _admit(value, inner, prefix + name, problems)
    missing = (name for name in schema.get("required", ()) if name not in stored and name not in meant)
    problems += (Problem(prefix + name, "is required") for name in missing)
    return stored


def _repeats(items: list[Any], schema: Manifest, field: str) -> Iterator[Problem]:
    keys, seen = schema.get("x-kubernetes-list-map-keys"), set()
    if not keys:
        return
    for at, item in enumerate(items):
        if isinstance(item, dict):
            if (identity := repr([item.get(key) for key in keys])) in seen:
                yield Problem(f"{field}[{at}]", f"has the {' and '.join(keys)} of an earlier entry; keep one")
            seen.add(identity)


def _broken_bounds(value: Any, schema: Manifest) -> Iterator[str]:
    if "enum" in schema and value not in schema["enum"]:
        yield f"must be one of {', '.join(str(each) for each in schema['enum'] if each != '')}"
    # The operator's validation repeats every other CEL rule that applies to a new resource.
    rules = schema.get("x-kubernetes-validations", ())
    if KNOWN_MANAGER in rules and value not in (THIS_OPERATOR, MULTI_KUEUE):
        yield KNOWN_MANAGER["message"]
    if isinstance(value, str) and not re.search(pattern := schema.get("pattern", ""), value):
        yield (
            "must be a quantity such as 500m or 1Gi"
            if pattern == QUANTITY_PATTERN
            else f"must match {pattern}"
        )
    if isinstance(value, str | list):
        suffix, unit = ("Length", "characters") if isinstance(value, str) else ("Items", "entries")
        if len(value) < schema.get(f"min{suffix}", 0):
            yield f"must have at least {schema[f'min{suffix}']} {unit}"
        if len(value) > schema.get(f"max{suffix}", len(value)):
            yield f"must have at most {schema[f'max{suffix}']} {unit}"
    else:
        widest = 2**31 if schema.get("format") == "int32" else 2**63
        if value < (least := schema.get("minimum", -widest)):
            yield f"must be at least {least}"
        if value > (most := schema.get("maximum", widest - 1)):
            yield f"must be at most {most}"
