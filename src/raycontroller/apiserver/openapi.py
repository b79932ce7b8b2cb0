"""The OpenAPI document of the v1 routes, from their operations and models."""

import re
from functools import cache
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from raycontroller import __version__
from raycontroller.apiserver.call import Operation
from raycontroller.apiserver.routes import OPERATIONS, PREFIXES
from raycontroller.apiserver.wire.message import Message
from raycontroller.kube.connection import JSON
from raycontroller.kube.objects import Manifest
from raycontroller.setting_types import DNS_LABEL

_INTRODUCTION = (
    "Every call runs with the Kubernetes bearer token that it carries. A field goes by the name given here "
    "or by its snake_case form, and an unknown one is named in a `Warning` header. Every route is also "
    f"served under `{PREFIXES[1]}`. Kubernetes' own API for Ray is passed through under `/apis/ray.io/v1`."
)
_VARIABLES = {
    "namespace": {"pattern": f"^{DNS_LABEL}$"},
    "name": {"pattern": rf"^{DNS_LABEL}(\.{DNS_LABEL})*$"},
}


class Error(Message):
    code: int
    """The gRPC status code."""
    message: str


class _Plain(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> Manifest:
        """Every default is protobuf's: zero or empty."""
        return self.generate_inner(schema["schema"])

    def nullable_schema(self, schema: Any) -> Manifest:
        """Any field may be null, which means unset."""
        return self.generate_inner(schema["schema"])


@cache
def openapi_document() -> Manifest:
    operations = [(tag, each) for tag, group in OPERATIONS.items() for each in group]
    models = dict.fromkeys(
        model for _, each in operations for model in (each.body, each.reply, Error) if model
    )
    _, schemas = models_json_schema(
        [(model, "validation") for model in models],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Plain,
    )
    paths: dict[str, Manifest] = {}
    for tag, operation in operations:
        methods = paths.setdefault(PREFIXES[0] + operation.path, {})
        methods[operation.method.lower()] = _operation(tag, operation)
    return {
        "openapi": "3.1.0",
        "info": {"title": "raycontroller API server", "version": __version__, "description": _INTRODUCTION},
        "tags": [{"name": tag} for tag in OPERATIONS],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(tag: str, operation: Operation) -> Manifest:
    parameters = [
        {
            "name": name,
            "in": "path",
            "required": True,
            "schema": {"type": "string", **_VARIABLES.get(name, {})},
        }
        for name in re.findall(r"\{(\w+)\}", operation.path)
    ]
    if operation.query:
        fields = operation.query.model_json_schema(schema_generator=_Plain)["properties"]
        parameters += [{"name": name, "in": "query", "schema": schema} for name, schema in fields.items()]
    return {
        "operationId": operation.name,
        "tags": [tag],
        "summary": operation.summary,
        "parameters": parameters,
        **({"requestBody": {"required": True, **_content(operation.body)}} if operation.body else {}),
        "responses": {
            "200": {"description": "Done.", **_content(operation.reply)},
            "default": {"description": "Refused, or failed.", **_content(Error)},
        },
    }


def _content(model: type[Message]) -> Manifest:
    return {"content": {JSON: {"schema": {"$ref": f"#/components/schemas/{model.__name__}"}}}}
