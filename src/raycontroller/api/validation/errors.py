"""How a fault in a resource is reported."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from pydantic import ValidationError

# A path can hold a map key of any length, and has to fit in an Event.
_MAX_FIELD_LENGTH = 400

# Where pydantic's own message speaks of Python.
_MESSAGES = {
    "dict_type": "must be a map",
    "list_type": "must be a list",
    "missing": "is required",
    "model_type": "must be a map",
    "tuple_type": "must be a list",
}


class InvalidSpec(Exception):
    """`str()` of it is fit for a condition or an Event, and holds no value that could be secret."""

    def __init__(self, field: str, message: str, reason: str) -> None:
        self.field = field[:_MAX_FIELD_LENGTH]
        self.message = message
        self.reason = reason
        super().__init__(f"{self.field}: {message}")


class Problem(NamedTuple):
    field: str
    message: str


type Problems = Iterator[Problem]


def under(parent: str, problems: Iterable[Problem]) -> Problems:
    """Lets a rule name fields relative to the part that it was given."""
    return (Problem(f"{parent}.{field}" if field else parent, message) for field, message in problems)


def reject(problems: Problems, reason: str) -> None:
    """Raises the first problem, if there is one. Later rules do not run, so they may rely on earlier ones."""
    if problem := next(problems, None):
        raise InvalidSpec(*problem, reason)


@contextmanager
def rejecting_types(field: str, reason: str) -> Iterator[None]:
    """Turns pydantic's error about the value at `field` into InvalidSpec."""
    try:
        yield
    except ValidationError as error:
        raise InvalidSpec(*type_problem(field, error), reason) from None


def type_problem(parent: str, error: ValidationError) -> Problem:
    first = error.errors(include_input=False)[0]
    message = _MESSAGES.get(first["type"], first["msg"].replace("Input should", "must"))
    return Problem(field_path(parent, first["loc"]), message)


def field_path(parent: str, steps: Iterable[int | str]) -> str:
    return parent + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
