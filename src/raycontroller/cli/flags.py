"""The operator's flags, derived from the declarations in `Settings`."""

from typing import Literal, get_args, get_origin

import click

from raycontroller.api.gates import Gate
from raycontroller.cli.go_flags import Switch
from raycontroller.settings import SOURCES, Settings

_PLACEHOLDERS = {"Path": "FILE", "Address": "HOST:PORT", "int": "N", "float": "N"}


def operator_flags() -> list[click.Option]:
    """A flag that is not given has the value None."""
    return [
        click.Option(
            ["--config"],
            metavar="FILE",
            help="YAML config file. It replaces every flag that has a key in it.",
        ),
        *(_flag(name, source.flag) for name, source in SOURCES.items() if source.flag),
        Switch(["--forced-cluster-upgrade"], help="Accepted for KubeRay's sake; has no effect."),
    ]


def default_text(name: str) -> str:
    """A setting's default as users would type it, or nothing if it is unset."""
    default = Settings.model_fields[name].default
    if isinstance(default, frozenset):
        return ", ".join(f"{gate.value}={str(gate in default).lower()}" for gate in Gate)
    return str(default).lower() if default or default is False else ""


def _flag(name: str, flag: str) -> click.Option:
    field = Settings.model_fields[name]
    default = default_text(name)
    description = f"{field.description}  [default: {default}]" if default else field.description
    kind = Switch if field.annotation is bool else click.Option
    return kind([f"--{flag}", name], metavar=_placeholder(field.annotation), help=description)


def _placeholder(annotation: object) -> str:
    if get_origin(annotation) is Literal:
        return "|".join(get_args(annotation))
    if isinstance(annotation, type):
        return _PLACEHOLDERS.get(annotation.__name__, "TEXT")
    # The wrapped type comes first in optional, annotated and collection types alike.
    return _placeholder(get_args(annotation)[0])
