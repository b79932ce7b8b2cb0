"""The OpenAPI document as one HTML page, with no script and nothing to fetch."""

import re
from collections.abc import Iterable, Iterator
from html import escape

from raycontroller.kube.connection import JSON
from raycontroller.kube.objects import Manifest

_STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 75rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; width: 100% }
th, td { border-bottom: 1px solid #8884; padding: .3rem .6rem; text-align: left; vertical-align: top }
:target { background: #fc04 }
"""


def render_page(document: Manifest) -> str:
    title = escape(document["info"]["title"])
    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>',
        f"<h1>{title}</h1><p>{_prose(document['info']['description'])}</p>",
        '<p>The same as <a href="/openapi.json">an OpenAPI document</a>. '
        'A call that fails answers with an <a href="#Error">Error</a>.</p>',
    ]
    for tag in document["tags"]:
        parts += [
            f"<h2>{escape(tag['name'])}</h2>",
            _table(("Route", "Does", "Takes", "Gives"), _routes(document, tag["name"])),
        ]
    parts.append("<h2>Types</h2>")
    for name, schema in document["components"]["schemas"].items():
        parts.append(
            f'<h3 id="{escape(name)}">{escape(name)}</h3><p>{_prose(schema.get("description", ""))}</p>'
        )
        parts.append(_table(("Field", "Type", "", "Meaning"), _fields(schema)))
    return "\n".join(parts)


def _routes(document: Manifest, tag: str) -> Iterator[tuple[str, ...]]:
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            if tag in operation["tags"]:
                query = [
                    _code(f"?{each['name']}") for each in operation["parameters"] if each["in"] == "query"
                ]
                body = operation.get("requestBody")
                takes = _type(body["content"][JSON]["schema"]) if body else " ".join(query)
                gives = _type(operation["responses"]["200"]["content"][JSON]["schema"])
                yield _code(f"{method.upper()} {path}"), escape(operation["summary"]), takes, gives


def _fields(schema: Manifest) -> Iterator[tuple[str, ...]]:
    for name, field in schema["properties"].items():
        if name in schema.get("required", ()):
            use = "required"
        else:
            use = "in replies" if field.get("readOnly") else ""
        yield _code(name), _type(field), use, _prose(field.get("description", ""))


def _type(schema: Manifest) -> str:
    if "$ref" in schema:
        name = escape(schema["$ref"].rpartition("/")[2])
        return f'<a href="#{name}">{name}</a>'
    if "enum" in schema:
        return ", ".join(_code(str(value)) for value in schema["enum"] if value != "")
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    if "additionalProperties" in schema:
        return f"map of {_type(schema['additionalProperties'])}"
    return escape(schema.get("format") or schema["type"])


def _table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = ["".join(f"<td>{cell}</td>" for cell in row) for row in rows]
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    return "<table>" + "".join(f"<tr>{line}</tr>" for line in (head, *lines)) + "</table>" if lines else ""


def _code(text: str) -> str:
    return f"<code>{escape(text)}</code>"


def _prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
