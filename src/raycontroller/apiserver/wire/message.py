"""Protobuf's JSON rules on top of pydantic."""

from enum import IntEnum
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    PlainSerializer,
    ValidationError,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from raycontroller.api.model import MAX_INT32, Model
from raycontroller.api.validation.errors import field_path, type_problem
from raycontroller.api.validation.names import check_labels, is_label_key, is_label_value, is_subdomain
from raycontroller.apiserver.errors import invalid
from raycontroller.kube.quantity import parse_quantity
from raycontroller.setting_types import DNS_LABEL


class Message(Model):
    """A field goes by its lowerCamelCase name, or by its name here, which is protobuf's."""

    model_config = ConfigDict(use_attribute_docstrings=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _null_is_unset(cls, given: object) -> object:
        if isinstance(given, dict) and None in given.values():
            return {key: value for key, value in given.items() if value is not None}
        return given


class Choice(IntEnum):
    """Read by name or by number, and written as a number."""

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: object, _handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(cls._read)

    @classmethod
    def __get_pydantic_json_schema__(cls, _schema: object, _handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return {"enum": [*cls.__members__, *map(int, cls)]}

    @classmethod
    def _read(cls, given: object) -> Choice:
        for member in cls:
            if given in (member.name, member.value) and not isinstance(given, bool):
                return member
        raise fault(f"must be one of {', '.join(f'{member.name} ({member.value})' for member in cls)}")


def fault(message: str) -> PydanticCustomError:
    return PydanticCustomError("invalid", "{message}", {"message": message})


def parse[M: Message](model: type[M], document: object, unknown: list[str]) -> M:
    """Adds the paths of fields that `model` lacks to `unknown`, even if it then raises a Failure."""
    try:
        return model.model_validate(document, extra="forbid")
    except ValidationError as error:
        extras = (
            each["loc"] for each in error.errors(include_input=False) if each["type"] == "extra_forbidden"
        )
        unknown += (field_path("", each).removeprefix(".") for each in extras)
    try:
        return model.model_validate(document)
    except ValidationError as error:
        field, message = type_problem("", error)
        raise invalid(field.removeprefix(".") or "body", message) from None


def spelled(*names: str, default: object) -> Any:
    """A field with more spellings than the usual two. The first is the documented one."""
    return Field(default, validation_alias=AliasChoices(*names), serialization_alias=names[0])


def reported(default: object = None) -> Any:
    """A field of replies. A request may have it, so that a reply can be sent back, and it is then ignored."""
    return Field(default, json_schema_extra={"readOnly": True})


def _not_boolean(given: object) -> object:
    if isinstance(given, bool):
        raise fault("must be a number")
    return given


def _label_value(text: str) -> str:
    if not is_label_value(text):
        raise fault("use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end")
    return text


def _labels(given: dict[str, str]) -> dict[str, str]:
    for key, message in check_labels(given):
        raise fault(f"{key[:100]!r} {message}")
    return given


def _annotations(given: dict[str, str]) -> dict[str, str]:
    for key in given:
        if not is_label_key(key.lower()):
            raise fault(f"{key[:100]!r} is not an annotation's key, such as example.com/owner")
    return given


def _name(text: str) -> str:
    if not is_subdomain(text):
        raise fault("use only lower-case letters, digits, '-' and '.', with a letter or digit at each end")
    return text


def _quantity(text: str) -> str:
    try:
        if not text or parse_quantity(text) >= 0:
            return text.strip()
    except ValueError:
        pass
    raise fault("must be a quantity such as 2, 500m or 4Gi")


_NUMBER = BeforeValidator(_not_boolean)

Flag = Annotated[bool, Field(strict=True)]
Count = Annotated[int, Field(ge=0, le=MAX_INT32), _NUMBER]
Positive = Annotated[int, Field(ge=1, le=MAX_INT32), _NUMBER]
Amount = Annotated[float, Field(ge=0), _NUMBER]
Long = Annotated[
    int,
    Field(ge=0, lt=2**63),
    _NUMBER,
    PlainSerializer(str, when_used="json"),
    WithJsonSchema({"type": ["string", "integer"], "format": "int64"}),
]
Text = Annotated[str, Field(min_length=1)]
Name = Annotated[
    str,
    AfterValidator(_name),
    WithJsonSchema({"type": "string", "pattern": rf"^{DNS_LABEL}(\.{DNS_LABEL})*$"}),
]
OptionalName = Annotated[str, AfterValidator(lambda text: text and _name(text))]
Label = Annotated[str, Field(pattern=f"^{DNS_LABEL}$")]
LabelValue = Annotated[str, AfterValidator(_label_value)]
Labels = Annotated[dict[str, str], AfterValidator(_labels)]
Annotations = Annotated[dict[str, str], AfterValidator(_annotations)]
Quantity = Annotated[str, AfterValidator(_quantity)]
Strings = dict[str, str]


class Empty(Message):
    pass
