"""Checks what the config file adds to every Pod, since one mistake there would get all Pods refused."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from lightkube.models.core_v1 import Container, EnvVar

from raycontroller.api.validation.names import is_label_key, is_label_value
from raycontroller.cli.mistakes import quote
from raycontroller.kube.quantity import parse_quantity
from raycontroller.setting_types import DNS_LABEL
from raycontroller.settings import SOURCES, Settings

_LABEL_RULE = "at most 63 letters and digits, with - _ or . between them"


def pod_default_problems(settings: Settings) -> Iterator[str]:
    """Only the first problem counts: later checks rely on the earlier ones having passed."""
    for name in ("head_sidecar_containers", "worker_sidecar_containers"):
        taken: set[str] = set()
        for index, container in enumerate(getattr(settings, name)):
            yield from _container_problems(f"{SOURCES[name].key}[{index}]", container, taken)
            taken.add(container["name"])

    for index, variable in enumerate(settings.default_container_envs):
        where = f"{SOURCES['default_container_envs'].key}[{index}]"
        yield from _shape_problems(where, variable, EnvVar)
        yield from _variable_problems(where, variable)

    labels, annotations = (SOURCES[name].key for name in ("default_pod_labels", "default_pod_annotations"))
    for key, value in settings.default_pod_labels.items():
        yield from _key_problems(labels, key)
        if not is_label_value(value):
            yield f"{labels}[{key}] is {quote(value)}; use {_LABEL_RULE}"
    for key in settings.default_pod_annotations:
        # Unlike a label's, an annotation's prefix may have capitals.
        yield from _key_problems(annotations, key.lower())


def _container_problems(where: str, container: dict[str, Any], taken: set[str]) -> Iterator[str]:
    yield from _shape_problems(where, container, Container)
    name = container["name"]
    if not re.fullmatch(DNS_LABEL, name):
        yield f"{where}.name is {quote(name)}; use at most 63 lower-case letters, digits and inner hyphens"
    if name in taken:
        yield f"{where}.name is {quote(name)} again; give each container its own name"
    if not container.get("image"):
        yield f"{where}.image is missing; name the image to run"
    for index, variable in enumerate(container.get("env") or ()):
        yield from _variable_problems(f"{where}.env[{index}]", variable)
    for bound in ("requests", "limits"):
        for resource, amount in ((container.get("resources") or {}).get(bound) or {}).items():
            try:
                parse_quantity(str(amount))
            except ValueError:
                path = f"{where}.resources.{bound}.{resource}"
                yield f"{path} is {quote(amount)}; use a quantity such as 500m or 1Gi"


def _variable_problems(where: str, variable: Mapping[str, Any]) -> Iterator[str]:
    if not re.fullmatch(r"[ -<>-~]+", variable["name"]):
        yield f"{where}.name is {quote(variable['name'])}; use printable ASCII without '='"
    if variable.get("value") and variable.get("valueFrom"):
        yield f"{where} has both value and valueFrom; keep one"


def _key_problems(where: str | None, key: str) -> Iterator[str]:
    if not is_label_key(key):
        yield f"{where} has the key {quote(key)}; after an optional domain and '/', use {_LABEL_RULE}"


def _shape_problems(where: str, given: dict[str, Any], model: type[Container | EnvVar]) -> Iterator[str]:
    try:
        understood = model.from_dict(given).to_dict()
    except ValueError as error:
        problem, _, path = str(error).replace("`", "").partition(" - at $")
        yield f"{where}{path} does not fit Kubernetes' {model.__name__} ({problem}); correct it"
    else:
        yield from _unknown_fields(where, given, understood)


def _unknown_fields(where: str, given: object, understood: Any) -> Iterator[str]:
    if isinstance(given, list):
        for index, item in enumerate(given):
            yield from _unknown_fields(f"{where}[{index}]", item, understood[index])
    elif isinstance(given, dict):
        for key, value in given.items():
            if key in understood:
                yield from _unknown_fields(f"{where}.{key}", value, understood[key])
            elif value is not None:
                yield f"{where}.{key} is not a Kubernetes field; check its spelling and indentation"
