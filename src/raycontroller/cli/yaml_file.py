"""Reads a YAML file at a bounded cost."""

from pathlib import Path

import yaml

MAX_BYTES = 2**20
"""The most that a ConfigMap holds."""
MAX_DEPTH = 32

_MAX_EXPANDED_BYTES = 4 * MAX_BYTES
_BYTES_PER_NODE = 16
_TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep; flatten it"


class UnreadableFile(Exception):
    pass


class _Loader(yaml.SafeLoader):
    pass


# Kubernetes has no date type: an unquoted 2024-01-31 is text.
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read_documents(path: Path) -> list[object]:
    """Returns the file's documents, without the empty ones."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UnreadableFile(f"{error.strerror}; check the path") from error
    if len(data) > MAX_BYTES:
        raise UnreadableFile(f"it is larger than {MAX_BYTES // 2**20} MiB; check the path")
    try:
        roots = list(yaml.compose_all(data, _Loader))
        _check_nodes(roots)
        documents = map(_Loader("").construct_document, roots)
        return [document for document in documents if document is not None]
    except yaml.MarkedYAMLError as error:
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise UnreadableFile(f"{where}{error.problem}; correct the YAML") from error
    except yaml.reader.ReaderError as error:
        raise UnreadableFile(f"position {error.position}: {error.reason}; save it as UTF-8 text") from error
    except RecursionError as error:
        raise UnreadableFile(_TOO_DEEP) from error
    except (ValueError, LookupError) as error:
        # PyYAML lets these out for a value that does not fit its tag, such as `!!int x`.
        raise UnreadableFile("a value does not fit its YAML type; put it in quotes") from error


def _check_nodes(roots: list[yaml.Node]) -> None:
    """Walks the documents as they are with every alias expanded, before anything is built from them."""
    size = 0
    pending = [(root, 0) for root in roots]
    while pending:
        node, depth = pending.pop()
        size += _BYTES_PER_NODE + len(node.value)
        if size > _MAX_EXPANDED_BYTES:
            raise UnreadableFile("it is too large once its aliases are expanded; use fewer")
        if depth > MAX_DEPTH:
            raise UnreadableFile(_TOO_DEEP)
        if isinstance(node, yaml.MappingNode):
            _refuse_repeated_keys(node)
            pending += ((child, depth + 1) for pair in node.value for child in pair)
        elif isinstance(node, yaml.SequenceNode):
            pending += ((child, depth + 1) for child in node.value)


def _refuse_repeated_keys(mapping: yaml.MappingNode) -> None:
    seen = set()
    for key, _ in mapping.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise UnreadableFile(f"line {key.start_mark.line + 1}: {key.value} is set twice; keep one")
            seen.add(key.value)
