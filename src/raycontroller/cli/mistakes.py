"""One-line messages for settings that cannot be used."""

from collections.abc import Iterable
from difflib import get_close_matches
from reprlib import Repr

import click
from pydantic_core import ErrorDetails

_ADVICE = {
    "bool_type": "use true or false, without quotes",
    "bool_parsing": "use true or false",
    "int_type": "use a whole number, without quotes",
    "int_parsing": "use a whole number",
    "float_type": "use a number, without quotes",
    "float_parsing": "use a number",
    "string_type": "use text, in quotes",
    "path_type": "use a path",
    "is_instance_of": "use a path",
    "tuple_type": "use a list",
    "dict_type": "use a mapping of keys to values",
}

_brief = Repr()
_brief.maxstring = 80
_brief.maxlevel = 1
quote = _brief.repr


class BadSetting(click.ClickException):
    """Ends the process with its message and exit code 1."""


def advice(problem: ErrorDetails) -> str:
    """What to do about a value that pydantic refused."""
    reworded = problem["msg"].removeprefix("Value error, ").replace("Input should be", "it must be")
    return _ADVICE.get(problem["type"], reworded)


def nearest(word: str, choices: Iterable[str]) -> str:
    """What to write in place of an unknown word."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(word[:100].lower(), by_lower_case, n=1):
        return f"did you mean {by_lower_case[close[0]]}?"
    return f"use one of {', '.join(by_lower_case.values())}"
