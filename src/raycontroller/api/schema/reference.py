"""The field reference, as Markdown."""

from collections.abc import Iterator

import orjson

from raycontroller.api.model import KUBERNETES_TYPE, STORED_DEFAULT
from raycontroller.api.schema.kinds import KINDS, Kind
from raycontroller.api.schema.structural import definition_name, without_null
from raycontroller.kube.objects import Manifest

_INTRODUCTION = """\
# API reference

Every field of `ray.io/v1`. `kubectl explain raycluster.spec` shows the same text.

- Types in *italics* are Kubernetes' own. See `kubectl explain pod.spec` and the like for their fields.
- A default in **bold** is written into the stored resource. The others apply while the field is unset.
- `kubectl apply` refuses a misspelled field, in Pod templates too.
- `ray.io/v1alpha1` is deprecated. It reads and writes the same fields, but drops a misspelled one silently.

This page and `config/crd/` are generated from the models in `src/raycontroller/api/`, by
`python -m raycontroller.api.generate`."""


def render_reference() -> str:
    described: set[str] = set()
    sections = [section for kind in KINDS for section in _kind_sections(kind, described)]
    return "\n\n".join([_INTRODUCTION, *sections]) + "\n"


def _kind_sections(kind: Kind, described: set[str]) -> Iterator[str]:
    yield f"## {kind.resource.kind}\n\n{kind.description}"
    for model in (kind.spec, kind.status):
        schema = model.model_json_schema()
        yield from _tables(schema, schema.get("$defs", {}), described)


def _tables(schema: Manifest, definitions: Manifest, described: set[str]) -> Iterator[str]:
    """A model's table, then those of the models in it that no earlier table has."""
    if schema["title"] in described:
        return
    described.add(schema["title"])
    fields = {name: without_null(field) for name, field in schema["properties"].items()}
    lines = [f"### {schema['title']}", "", "| Field | Type | Default | Description |", "|---|---|---|---|"]
    for name, field in fields.items():
        default = "required" if name in schema.get("required", ()) else _default(field)
        lines.append(f"| `{name}` | {_type(field)} | {default} | {field['description']} |")
    yield "\n".join(lines)
    for field in fields.values():
        if "$ref" in (value := field.get("items", field)):
            yield from _tables(definitions[definition_name(value)], definitions, described)


def _type(field: Manifest) -> str:
    if KUBERNETES_TYPE in field:
        return f"*{field[KUBERNETES_TYPE].removeprefix('V1')}*"
    match field:
        case {"$ref": _}:
            name = definition_name(field)
            return f"[{name}](#{name.lower()})"
        case {"enum": values}:
            return ", ".join(f"`{value}`" for value in values)
        case {"items": item}:
            return f"list of {_type(item)}"
        case {"additionalProperties": value}:
            return f"map of {_type(value)}"
        case {"x-kubernetes-int-or-string": True}:
            return "quantity" if "pattern" in field else "integer or string"
        case {"format": "date-time"}:
            return "time"
    return str(field["type"])


def _default(field: Manifest) -> str:
    value = field.get("default")
    text = f"`{value if isinstance(value, str) else orjson.dumps(value).decode()}`"
    if field.get(STORED_DEFAULT):
        return f"**{text}**"
    return text if value and not isinstance(value, dict) else ""
