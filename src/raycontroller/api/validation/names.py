"""Kubernetes' rules for names and labels."""

import re
from collections.abc import Mapping

from raycontroller.api.validation.errors import Problem, Problems

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")
_SERVICE_NAME = re.compile(rf"(?=[a-z]){_DNS_LABEL}")
_LABEL_TEXT = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")

_LABEL_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"


def is_subdomain(text: str) -> bool:
    return len(text) <= 253 and bool(_SUBDOMAIN.fullmatch(text))


def is_label_value(text: str) -> bool:
    return not text or bool(_LABEL_TEXT.fullmatch(text))


def is_label_key(text: str) -> bool:
    prefix, slash, name = text.rpartition("/")
    return bool(_LABEL_TEXT.fullmatch(name)) and (not slash or is_subdomain(prefix))


def check_name(name: str, max_length: int) -> Problems:
    """For a resource whose name is the start of a Service's name."""
    if len(name) > max_length:
        yield Problem("metadata.name", f"is too long; use at most {max_length} characters")
    elif not _SERVICE_NAME.fullmatch(name):
        yield Problem(
            "metadata.name",
            "use only lower-case letters, digits and '-'; start with a letter and do not end with '-'",
        )


def check_reference(field: str, name: str) -> Problems:
    """For the name of an object that the operator looks up, which becomes part of a URL."""
    if name and not is_subdomain(name):
        yield Problem(field, "must be the name of an object here: lower-case letters, digits, '-' and '.'")


def check_labels(labels: Mapping[str, str]) -> Problems:
    for key, value in labels.items():
        if not is_label_key(key):
            yield Problem(key, f"is not a label key; after an optional domain and '/', use {_LABEL_RULE}")
        if not is_label_value(value):
            yield Problem(key, f"is not a label value; use {_LABEL_RULE}")
