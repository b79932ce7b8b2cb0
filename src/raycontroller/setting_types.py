"""The kinds of value that a setting can have, and how each is read from what users type."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_core import PydanticUseDefault

DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


class Address(NamedTuple):
    host: str
    """Empty for every interface."""
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Surroundings(NamedTuple):
    """Where the operator runs."""

    namespace: str = ""
    pod_labels: Mapping[str, str] = {}
    """What selects its Pods. Empty if it runs in none."""
    nameservers: tuple[str, ...] = ()
    openshift: bool = False


def _address(value: object) -> object:
    if value is None or isinstance(value, tuple):
        return value
    if str(value) == "0":
        return None
    found = re.fullmatch(r"(?:\[([^\[\]\s]+)\]|([^:/\[\]\s]*)):([0-9]{1,5})", str(value))
    if not found or int(found[3]) > 65535:
        raise ValueError("use HOST:PORT, :PORT for every interface, or 0 for no server")
    return Address(found[1] or found[2], int(found[3]))


def _namespace(name: str) -> str:
    if not re.fullmatch(DNS_LABEL, name):
        raise ValueError("a namespace has at most 63 lower-case letters, digits and inner hyphens")
    return name


def _domain(name: str) -> str:
    if not re.fullmatch(rf"{DNS_LABEL}(\.{DNS_LABEL})*\.?", name, re.IGNORECASE):
        raise ValueError("use a DNS name such as cluster.local")
    return name


def _path(value: object) -> object:
    if "\0" in str(value):
        raise ValueError("a path cannot hold a NUL character")
    return Path(value) if isinstance(value, str) else value


def _comma_list(value: object) -> object:
    if isinstance(value, str):
        value = [item.strip() for item in value.split(",") if item.strip()]
    return _tuple(value)


def _tuple(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value


def _positive_or_default(number: float) -> float:
    # Go has no unset number, so KubeRay's users write 0 or -1 for one.
    if number <= 0:
        raise PydanticUseDefault
    return number


def _log_level(value: object) -> object:
    # zap reads a number as a verbosity, and debug is the most verbose level here.
    return "debug" if re.fullmatch(r"0*[1-9][0-9]*", str(value)) else str(value).lower()


Listener = Annotated[Address | None, BeforeValidator(_address)]
Namespace = Annotated[str, AfterValidator(_namespace)]
Namespaces = Annotated[
    tuple[Namespace, ...],
    BeforeValidator(_comma_list),
    AfterValidator(lambda names: tuple(dict.fromkeys(names))),
]
Domain = Annotated[str, AfterValidator(_domain)]
Concurrency = Annotated[int, Field(le=10_000), AfterValidator(_positive_or_default)]
Count = Annotated[int, AfterValidator(_positive_or_default)]
Rate = Annotated[float, Field(allow_inf_nan=False), AfterValidator(_positive_or_default)]
File = Annotated[Path, BeforeValidator(_path)]
Manifests = Annotated[tuple[dict[str, Any], ...], BeforeValidator(_tuple)]
BatchScheduler = Literal["volcano", "yunikorn", "kai-scheduler", "scheduler-plugins"]
Encoder = Literal["json", "console"]
LogLevel = Annotated[Literal["debug", "info", "warn", "error", "panic"], BeforeValidator(_log_level)]
TimeEncoding = Literal["iso8601", "rfc3339", "rfc3339nano", "epoch", "millis", "nano", "nanos"]
