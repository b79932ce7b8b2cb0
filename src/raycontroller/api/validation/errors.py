"""How a fault in a resource is reported."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from pydantic import ValidationError


class InvalidSpec(Exception):
    """`str()` of it is fit for a condition or an Event, and holds no value that could be secret."""

    def __init__(self, field: str, message: str, reason: str) -> None:
        super().__init__(f"{field}: {message}")
        self.field = field
        self.message = message
        self.reason = reason


class Problem(NamedTuple):
    field: str
    message: str


Problems: TypeAlias = Iterator[Problem]


def under(parent: str, problems: Iterable[Problem]) -> Problems:
    """Lets a rule name fields relative to the part that it was given."""
    return (Problem(f"{parent}.{field}" if field else parent, message) for field, message in problems)


def type_problem(parent: str, error: ValidationError) -> Problem:
    first = error.errors(include_input=False)[0]
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in first["loc"])
    return Problem(parent + path, first["msg"])
