"""The CustomResourceDefinitions, generated from the models."""

import orjson
import yaml

from raycontroller.api.schema.kinds import KINDS, Kind
from raycontroller.api.schema.structural import structural_schema
from raycontroller.kube.objects import Manifest

_ANYTHING: Manifest = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def render_crds() -> dict[str, str]:
    """Each CRD's YAML, by file name. The texts can be joined as they are."""
    return {f"{kind.resource.group}_{kind.resource.plural}.yaml": _to_yaml(build_crd(kind)) for kind in KINDS}


def build_crd(kind: Kind) -> Manifest:
    resource = kind.resource
    spec, status = structural_schema(kind.spec), structural_schema(kind.status)
    versions = [_version(kind, "v1", spec, status) | {"storage": True}]
    if kind.serves_v1alpha1:
        deprecation = {
            "deprecated": True,
            "deprecationWarning": f"ray.io/v1alpha1 {resource.kind} is deprecated; use ray.io/v1 instead",
        }
        # The operator validates a spec itself, but takes a status as it is stored.
        schemas = _only_rules(spec) or _ANYTHING, _keeping_unknown(status)
        versions.append(_version(kind, "v1alpha1", *schemas) | deprecation)
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": str(resource)},
        "spec": {
            "group": resource.group,
            "names": {
                "kind": resource.kind,
                "listKind": f"{resource.kind}List",
                "plural": resource.plural,
                "singular": resource.kind.lower(),
                "categories": ["all"],
            },
            "scope": "Namespaced",
            "versions": versions,
        },
    }


def _version(kind: Kind, name: str, spec: Manifest, status: Manifest) -> Manifest:
    properties = {
        "apiVersion": {"type": "string"},
        "kind": {"type": "string"},
        "metadata": {"type": "object"},
        "spec": spec | {"description": "What you ask for."},
        "status": status | {"description": "What the operator last saw."},
    }
    return {
        "name": name,
        "served": True,
        "storage": False,
        "subresources": {"status": {}},
        "additionalPrinterColumns": kind.columns,
        "schema": {
            "openAPIV3Schema": {"type": "object", "description": kind.description, "properties": properties}
        },
    }


def _only_rules(schema: Manifest) -> Manifest | None:
    """A schema that keeps every field, and checks only those with rules such as immutability.

    A second full schema would take a CRD past the 256 KiB that plain `kubectl apply` can handle.
    """
    if "x-kubernetes-validations" in schema:
        return schema
    fields = schema.get("properties", {})
    with_rules = {name: kept for name, field in fields.items() if (kept := _only_rules(field))}
    return _ANYTHING | {"properties": with_rules} if with_rules else None


def _keeping_unknown(schema: Manifest) -> Manifest:
    """Checks the fields that it knows, and refuses no others: a file saved long ago has some."""
    node = {key: value for key, value in schema.items() if key != "description"}
    if "properties" in node:
        fields = {name: _keeping_unknown(field) for name, field in node["properties"].items()}
        node |= _ANYTHING | {"properties": fields}
    return node | {
        key: _keeping_unknown(node[key]) for key in ("items", "additionalProperties") if key in node
    }


def _to_yaml(crd: Manifest) -> str:
    # Through JSON, so that shared schemas do not become YAML aliases.
    unshared = orjson.loads(orjson.dumps(crd))
    return yaml.dump(unshared, Dumper=yaml.CSafeDumper, explicit_start=True, width=1000)
