"""Finds the Ray resources in the files that `-f` names, and the line of each of their fields."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from raycontroller.api.embedded_yaml import InvalidYAML, parse_documents
from raycontroller.api.validation.errors import Problem
from raycontroller.cli.mistakes import nearest
from raycontroller.insight.kinds import OLD_VERSION, RAY_KINDS, find_kind
from raycontroller.kube.objects import Manifest

MAX_BYTES = 8 * 2**20
MAX_VALUES = 300_000
_SUFFIXES = (".json", ".yaml", ".yml")
# What the parser's own words do not give away.
_HINTS = {
    r"^ *\t": "indent with spaces, not tabs",
    r":\u00a0|^ *\u00a0": "replace the no-break space with a plain one",
    r"^```": "remove the Markdown fence",
    r"\{\{": "fill in the template first, as with `helm template`",
    r"^\s*//": "JSON has no comments",
}


class BadFile(Exception):
    """Its arguments are whole lines, each of which starts with the place."""


@dataclass(frozen=True)
class Written:
    """A Ray resource in a file."""

    file: str
    node: yaml.Node
    manifest: Manifest

    @property
    def kind(self) -> str:
        return str(self.manifest["kind"])

    def complaint(self, field: str, message: str) -> str:
        """Names the line of `field` or, if the file lacks that, of the nearest field around it."""
        metadata = self.manifest.get("metadata")
        name = metadata.get("name") if isinstance(metadata, dict) else None
        subject = f"{self.kind}/{name}" if isinstance(name, str) else self.kind
        line = _line_of(self.node, f".{field}", _line(self.node))
        return ": ".join(filter(None, (f"{self.file}:{line}", subject, field, message)))

    def refusal(self, problems: Iterable[Problem]) -> BadFile:
        return BadFile(*(self.complaint(*problem) for problem in problems))


def expand(names: Iterable[str], *, recursive: bool) -> Iterator[str]:
    for name in names:
        if name != "-" and Path(name).is_dir():
            found = Path(name).glob("**/*" if recursive else "*")
            yield from sorted(str(path) for path in found if path.suffix in _SUFFIXES and path.is_file())
        else:
            yield name


def read_resources(name: str) -> list[Written]:
    file = "<stdin>" if name == "-" else name
    text = _as_yaml(_read(name, file)).encode()
    try:
        # The first pass refuses what is too large or too deep for the second.
        documents = parse_documents(text, max_bytes=MAX_BYTES, max_values=MAX_VALUES)
        nodes = list(yaml.compose_all(text, yaml.CSafeLoader))
    except InvalidYAML as error:
        raise BadFile(f"{file}:{str(error).removeprefix('line ')}{_hint(text, str(error))}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadFile(f"{file}:{line}: an anchor must be unique, and in the document that uses it") from None
    return [each for pair in zip(documents, nodes, strict=True) for each in _resources(file, *pair)]


def _hint(text: bytes, error: str) -> str:
    """The parser may stumble one line after the mistake."""
    number = int(found[1]) if (found := re.match(r"line (\d+)", error)) else 0
    nearby = b"\n".join(text.split(b"\n", number)[max(number - 2, 0) : number]).decode()
    return next((f"; {hint}" for sign, hint in _HINTS.items() if re.search(sign, nearby, re.MULTILINE)), "")


def _read(name: str, file: str) -> str:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        hint = "; download it, and pipe it to -f -" if "://" in name else ""
        raise BadFile(f"{file}: {getattr(error, 'strerror', 'it was read already')}{hint}") from None
    if len(data) > MAX_BYTES:
        raise BadFile(f"{file}: it is larger than {MAX_BYTES // 2**20} MiB; split it")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadFile(f"{file}:{line}: it is not Unicode text; save it as UTF-8") from None


def _as_yaml(text: str) -> str:
    """Mends, with no line moved, what kubectl takes and YAML does not."""
    # Joining files leaves their byte-order marks in the middle.
    text = re.sub("(?m)^\ufeff", "", text)
    if not re.match(r'[\s\[]*\{\s*"', text):
        return text
    # JSON objects may follow each other, and spell one character as two escapes.
    text = re.sub(r"(?<=\})(\s*\n)(?=\{)", r"\1--- ", text)
    pair = r"(?i)\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})"
    return re.sub(pair, lambda found: json.loads(f'"{found[0]}"') if found[1] else found[0], text)


def _resources(file: str, value: Any, node: yaml.Node) -> Iterator[Written]:
    if isinstance(value, list):
        for pair in zip(value, node.value, strict=True):
            yield from _resources(file, *pair)
    elif not isinstance(value, dict | None):
        raise BadFile(f"{file}:{_line(node)}: this is no Kubernetes object, which has apiVersion and kind")
    elif value:
        kind, items = value.get("kind"), [each for key, each in _fields(node) if key.value == "items"]
        if not isinstance(kind, str):
            raise BadFile(f"{file}:{_line(node)}: kind: is required")
        if kind.endswith("List") and items:
            yield from _resources(file, value["items"], items[-1])
        elif find_kind(kind) or str(value.get("apiVersion")).startswith("ray.io/"):
            written = Written(file, node, value)
            _check_envelope(written)
            yield written
        else:
            # Without `---` between two objects, the second would hide a Ray resource.
            _refuse_repeats(file, [pair for pair in node.value if pair[0].value == "kind"], "")


def _check_envelope(written: Written) -> None:
    _check_keys(written.file, written.node, "")
    manifest, metadata = written.manifest, written.manifest.get("metadata")
    if written.kind not in RAY_KINDS:
        raise written.refusal([Problem("kind", f"is no Ray kind; {nearest(written.kind, RAY_KINDS)}")])
    current = RAY_KINDS[written.kind].api_version
    served = (current,) if written.kind == "RayCronJob" else (current, OLD_VERSION)
    if manifest.get("apiVersion") not in served:
        raise written.refusal([Problem("apiVersion", f"must be {current}")])
    if not isinstance(metadata, dict) or not (metadata.get("name") or metadata.get("generateName")):
        raise written.refusal([Problem("metadata.name", "is required")])
    for key in ("name", "generateName", "namespace"):
        name = metadata.get(key) or ""
        if not (isinstance(name, str) and re.fullmatch("([a-z0-9][-.a-z0-9]*)?", name)):
            message = "must be text, of lower-case letters, digits and inner hyphens"
            raise written.refusal([Problem(f"metadata.{key}", message)])


def _check_keys(file: str, node: yaml.Node, prefix: str) -> None:
    if isinstance(node, yaml.MappingNode):
        _refuse_repeats(file, node.value, prefix)
        for key, value in node.value:
            _check_keys(file, value, f"{prefix}{key.value}.")
    elif isinstance(node, yaml.SequenceNode):
        for at, item in enumerate(node.value):
            _check_keys(file, item, f"{prefix[:-1]}[{at}].")


def _refuse_repeats(file: str, pairs: list[tuple[yaml.Node, yaml.Node]], prefix: str) -> None:
    lines: dict[str, int] = {}
    for key, _ in pairs:
        if key.value in lines and key.value != "<<":
            advice = "keep one" if prefix else "keep one, or put --- between two objects"
            first = lines[key.value]
            raise BadFile(f"{file}:{_line(key)}: {prefix}{key.value}: is also set on line {first}; {advice}")
        lines[key.value] = _line(key)


def _fields(node: yaml.Node) -> Iterator[tuple[yaml.Node, yaml.Node]]:
    """With those that `<<` merges in."""
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        if key.value != "<<":
            yield key, value
            continue
        for merged in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
            yield from _fields(merged)


def _line_of(node: yaml.Node, path: str, line: int) -> int:
    """Keys may hold dots, so `path` is matched against them, never split."""
    steps = [(f".{key.value}", key, value) for key, value in _fields(node)]
    steps += [(f"[{key.value}]", key, value) for key, value in _fields(node)]
    if isinstance(node, yaml.SequenceNode):
        steps = [(f"[{at}]", item, item) for at, item in enumerate(node.value)]
    fitting = [it for it in steps if path.startswith(it[0]) and path[len(it[0]) :][:1] in ("", ".", "[")]
    if not fitting:
        return line
    step, start, value = max(reversed(fitting), key=lambda it: len(it[0]))
    return _line_of(value, path[len(step) :], _line(start))


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
