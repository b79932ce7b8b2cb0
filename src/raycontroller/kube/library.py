"""Imports one module of a Kubernetes library without the rest.

Importing anything from kubernetes-asyncio imports all of its generated classes, which takes 38 MiB and 0.4 s.
lightkube brings its own models and an HTTP client, which take 5 MiB.
"""

import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any


def import_alone(package: str, name: str, stand_ins: dict[str, dict[str, object]]) -> Any:
    """A private copy of the package's module. Whoever imports the library gets all of it as usual.

    No package above it is run. It finds only the given attributes in the modules that `stand_ins` names.
    """
    parts = name.split(".")
    above: dict[str, dict[str, object]] = {".".join(parts[:depth]): {} for depth in range(len(parts))}
    others = _take_modules(package)
    try:
        for inner, attributes in (above | stand_ins).items():
            module = ModuleType(f"{package}.{inner}".rstrip("."))
            vars(module).update(attributes, __path__=[str(_folder(package).joinpath(*inner.split(".")))])
            sys.modules[module.__name__] = module
        return import_module(f"{package}.{name}")
    finally:
        _take_modules(package)
        sys.modules |= others


@cache
def _folder(package: str) -> Path:
    spec = find_spec(package)
    assert spec, f"{package} is not installed"
    assert spec.origin
    return Path(spec.origin).parent


def _take_modules(package: str) -> dict[str, ModuleType]:
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == package}
