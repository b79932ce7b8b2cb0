"""YAML that is embedded in a spec as a string, read as the JSON that Kubernetes' Go library makes of it.

That differs from PyYAML's own result: `y` and `n` are booleans, `1e3` and `0o17` are numbers, `1.0` is 1,
dates and `1:30` are text, keys become strings, the last of a repeated key wins, and a second document is
ignored.
"""

import base64
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import NoneType
from typing import Any, NamedTuple

import yaml

from raycontroller.kube.objects import Manifest

MAX_BYTES = 2**20
"""Of the text, and also of all its scalars once aliases are expanded."""
MAX_VALUES = 100_000
"""Counted with aliases expanded."""
MAX_DEPTH = 64

_TAG = "tag:yaml.org,2002:"
_TYPES = {
    f"{_TAG}bool": (bool,),
    f"{_TAG}int": (int,),
    f"{_TAG}float": (int, float),
    f"{_TAG}null": (NoneType,),
}
_MEANINGS = {"y yes true on": True, "n no false off": False, "~ null": None}
_WORDS: dict[str, object] = {"": None} | {
    spell(word): meaning
    for words, meaning in _MEANINGS.items()
    for word in words.split()
    for spell in (str.lower, str.title, str.upper)
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(0x[0-9a-f]+|0b[01]+|0o[0-7]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})", re.I)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


class InvalidYAML(ValueError):
    """The message gives the line and the cause. It never quotes the text, which may hold secrets."""


@dataclass(slots=True)
class Tally:
    """What has been read so far, with aliases expanded. Texts that share one also share the limits."""

    values: int = 0
    size: int = 0


def parse_mapping(text: str, tally: Tally | None = None) -> Manifest:
    """Empty text gives an empty mapping. What an alias repeats is shared: copy before changing."""
    data = text.encode(errors="replace")
    if len(data) > MAX_BYTES:
        raise InvalidYAML(f"is larger than {MAX_BYTES // 2**20} MiB")
    with _clear_errors(data):
        document = next(_Reader(data, MAX_BYTES, MAX_VALUES, tally or Tally()).documents(), None)
    if document is not None and not isinstance(document, dict):
        raise InvalidYAML("must be a YAML mapping, with lines such as `key: value`")
    return document or {}


def parse_documents(data: bytes, *, max_bytes: int, max_values: int) -> list[object]:
    """All documents of a stream, as kubectl reads them. The limits are for all of them together."""
    with _clear_errors(data):
        return list(_Reader(data, max_bytes, max_values, Tally()).documents())


@contextmanager
def _clear_errors(data: bytes) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        # libyaml's problems are fixed phrases, unlike those of PyYAML's own parser.
        raise InvalidYAML(f"line {_line(error.problem_mark)}: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        raise InvalidYAML(f"line {line}: {error.reason}") from None


class _Anchor(NamedTuple):
    """A value, and what each alias of it counts against the limits."""

    value: object
    values: int
    size: int
    height: int


class _Reader:
    """Builds values straight from the parser's events, so that it stops as soon as a limit is passed."""

    def __init__(self, data: bytes, max_bytes: int, max_values: int, tally: Tally) -> None:
        self._max_bytes, self._max_values, self._tally = max_bytes, max_values, tally
        self._events = yaml.parse(data, yaml.CSafeLoader)
        self._anchors: dict[str, _Anchor] = {}
        self._deepest = 0
        """The greatest depth reached inside the value that is being read."""

    def documents(self) -> Iterator[object]:
        return (self._value(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent))

    def _value(self, event: Any, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _fault(
                    event, "an alias has no finished anchor before it; quote text that starts with *"
                )
            anchor = self._anchors[event.anchor]
            self._spend(event, anchor.values, anchor.size, depth + anchor.height)
            return anchor.value

        values, size, deepest = self._tally.values, self._tally.size, self._deepest
        self._deepest = depth
        self._spend(event, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in iter(self._next_child, None)]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = _Anchor(
                value,
                self._tally.values - values,
                self._tally.size - size,
                self._deepest - depth,
            )
        self._deepest = max(deepest, self._deepest)
        return value

    def _mapping(self, depth: int) -> Manifest:
        mapping: Manifest = {}
        for event in iter(self._next_child, None):
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if key == "<<" and isinstance(event, yaml.ScalarEvent) and not event.style:
                for merged in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise _fault(event, "<< takes a mapping or a list of mappings")
                    mapping |= merged
            elif isinstance(key, str | int | float):
                mapping[key if isinstance(key, str) else str(key).lower()] = value
            else:
                raise _fault(event, "a key must be text, a number or a boolean")
        return mapping

    def _next_child(self) -> Any:
        event = next(self._events)
        return None if isinstance(event, yaml.CollectionEndEvent) else event

    def _spend(self, event: yaml.Event, values: int, size: int, depth: int) -> None:
        self._tally.values += values
        self._tally.size += size
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise _fault(event, f"nested more than {MAX_DEPTH} levels deep")
        if self._tally.values > self._max_values or self._tally.size > self._max_bytes:
            limits = f"{self._max_values:,} values or {self._max_bytes // 2**20} MiB"
            raise _fault(event, f"more than {limits}, counting all that aliases repeat")


def _scalar(event: yaml.ScalarEvent) -> object:
    if event.tag == f"{_TAG}binary":
        try:
            return base64.b64decode("".join(event.value.split()), validate=True).decode(errors="replace")
        except ValueError:
            raise _fault(event, "a !!binary value is not base64") from None
    if event.tag not in _TYPES and (event.tag or event.style):
        return event.value
    if _NOT_FINITE.fullmatch(event.value):
        raise _fault(event, "JSON has no infinity and no NaN; put the value in quotes")
    value = _plain(event.value)
    if event.tag and type(value) not in _TYPES[event.tag]:
        raise _fault(event, "a value does not fit its tag")
    return value


def _plain(text: str) -> object:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = re.sub(r"(?<=\d)_(?=\d)", "", text) if text[0] == "." else text.replace("_", "")
    if match := _INTEGER.fullmatch(digits):
        integer = int(digits, 8 if match["octal"] else 0)
        if -(2**63) <= integer < 2**64:
            return integer
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) <= 2**53 else number
    return text


def _line(mark: Any) -> int:
    return int(mark.line) + 1


def _fault(event: yaml.Event, cause: str) -> InvalidYAML:
    return InvalidYAML(f"line {_line(event.start_mark)}: {cause}")
