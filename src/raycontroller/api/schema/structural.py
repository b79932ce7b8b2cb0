"""Rewrites pydantic's JSON schema as the structural schema that a CRD needs."""

from raycontroller.api.model import KUBERNETES_TYPE, STORED_DEFAULT, Model
from raycontroller.api.schema.builtin import builtin_schema
from raycontroller.kube.objects import Manifest


def structural_schema(model: type[Model]) -> Manifest:
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})
    return _rewrite(schema, definitions)


def without_null(node: Manifest) -> Manifest:
    """`X | None` becomes X: Kubernetes leaves an unset field out."""
    match node:
        case {"anyOf": [value, {"type": "null"}], **rest}:
            return {**value, **rest}
    return dict(node)


def definition_name(node: Manifest) -> str:
    return str(node["$ref"]).rpartition("/")[2]


def _rewrite(source: Manifest, definitions: Manifest) -> Manifest:
    node = without_null(source)
    if "$ref" in node:
        node = definitions[definition_name(node)] | node
        del node["$ref"]
    node.pop("title", None)
    if not node.pop(STORED_DEFAULT, False):
        node.pop("default", None)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if KUBERNETES_TYPE in node:
        return builtin_schema(node.pop(KUBERNETES_TYPE)) | node
    if "properties" in node:
        node["properties"] = {
            name: _rewrite(field, definitions) for name, field in node["properties"].items()
        }
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _rewrite(node[key], definitions)
    return node
