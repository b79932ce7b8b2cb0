"""Reads one field of a stored spec, for work that must go on while the spec is invalid.

Through v1alpha1, any field can hold a value of any type.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def salvage_field[T](spec: object, *path: str, default: T) -> T:
    """Read as a model would, so "false" is False. `default` gives the type, and stands in for any other."""
    value = spec
    for key in path:
        if not isinstance(value, dict) or key not in value:
            return default
        value = value[key]
    try:
        read: T = _adapter(type(default)).validate_python(value)
    except ValidationError:
        return default
    return read
