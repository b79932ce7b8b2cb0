"""What every model is built from. The annotations here also steer CRD generation."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, WithJsonSchema
from pydantic.alias_generators import to_camel

from raycontroller.kube.objects import Manifest
from raycontroller.kube.quantity import QUANTITY_PATTERN

MAX_INT32 = 2**31 - 1

KUBERNETES_TYPE = "x-kubernetes-type"
"""Stands in a model's JSON schema for one of Kubernetes' own types, until a CRD is generated."""

STORED_DEFAULT = "x-stored-default"
"""Marks, in the same schema, a default that belongs in the CRD."""

INT_OR_STRING_SCHEMA: Manifest = {
    "anyOf": [{"type": "integer"}, {"type": "string"}],
    "x-kubernetes-int-or-string": True,
}
QUANTITY_SCHEMA: Manifest = {**INT_OR_STRING_SCHEMA, "pattern": QUANTITY_PATTERN}
TIME_SCHEMA: Manifest = {"type": "string", "format": "date-time"}


class Model(BaseModel):
    """Unknown fields are ignored, because the installed CRD may be newer than the operator."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        # Parts of a spec, such as a Redis password, are secret.
        hide_input_in_errors=True,
        frozen=True,
        serialize_by_alias=True,
        validate_by_name=True,
    )


def stored_default(default: Any, *, description: str) -> Any:
    """A field whose default the API server writes into the object. Other defaults exist only here."""
    return Field(default, description=description, json_schema_extra={STORED_DEFAULT: True})


def keyed_by(*keys: str) -> Manifest:
    """Schema for a list whose entries are unique by `keys`, and which server-side apply merges by them."""
    return {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list(keys)}


def immutable(*more_rules: Manifest) -> Manifest:
    """Schema for a field whose value cannot be changed."""
    rule = {
        "rule": "self == oldSelf",
        "message": "this field is immutable; recreate the resource to change it",
    }
    return {"x-kubernetes-validations": [rule, *more_rules]}


def kubernetes(type_name: str) -> WithJsonSchema:
    """Marks a plain dict as the Kubernetes type that kubernetes_asyncio calls `type_name`."""
    return WithJsonSchema({KUBERNETES_TYPE: type_name})


Int32 = Annotated[int, WithJsonSchema({"type": "integer", "format": "int32"})]
Int64 = Annotated[int, WithJsonSchema({"type": "integer", "format": "int64"})]
IntOrPercent = Annotated[int | str, WithJsonSchema(INT_OR_STRING_SCHEMA)]
Quantity = Annotated[int | str, WithJsonSchema(QUANTITY_SCHEMA)]
Time = Annotated[str, WithJsonSchema(TIME_SCHEMA)]

# These share their contents with the manifest that they were parsed from: copy before changing.
Condition = Annotated[Manifest, kubernetes("V1Condition")]
EgressRule = Annotated[Manifest, kubernetes("V1NetworkPolicyEgressRule")]
EnvFromSource = Annotated[Manifest, kubernetes("V1EnvFromSource")]
EnvVar = Annotated[Manifest, kubernetes("V1EnvVar")]
EnvVarSource = Annotated[Manifest, kubernetes("V1EnvVarSource")]
IngressRule = Annotated[Manifest, kubernetes("V1NetworkPolicyIngressRule")]
IngressTLS = Annotated[Manifest, kubernetes("V1IngressTLS")]
PodTemplate = Annotated[Manifest, kubernetes("V1PodTemplateSpec")]
ResourceRequirements = Annotated[Manifest, kubernetes("V1ResourceRequirements")]
SecurityContext = Annotated[Manifest, kubernetes("V1SecurityContext")]
Service = Annotated[Manifest, kubernetes("V1Service")]
VolumeMount = Annotated[Manifest, kubernetes("V1VolumeMount")]
