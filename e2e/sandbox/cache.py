"""Tools and images, made once and kept outside the checkout."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from e2e.sandbox.processes import run

KUBERNETES = "1.34.3"
KUBERNETES_PACKAGES = (
    *(f"kubernetes-{part}={KUBERNETES}" for part in ("server", "node", "client")),
    "etcd=3.4",
)


def cache_home() -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "raycontroller"
    return Path(os.environ.get("RAYCONTROLLER_CACHE") or default).absolute()


def progress(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)


def cached(name: str, inputs: object, make: Callable[[Path], object]) -> Path:
    """Return the folder that `make` filled for these inputs. Concurrent callers wait for the first."""
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]
    folder = cache_home() / f"{name}-{digest}"
    complete = folder / ".complete"
    with FileLock(f"{folder}.lock"):
        if not complete.exists():
            progress(f"Preparing {name} in {folder}")
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder)
            complete.touch()
    return folder


def conda_install(folder: Path, *arguments: str) -> None:
    run(sys.executable, Path(__file__).with_name("conda.py"), folder, *arguments)


def tools(name: str, *packages: str) -> Path:
    """Return the folder that holds the programs of these conda-forge packages."""
    return cached(name, packages, lambda folder: conda_install(folder, *packages)) / "bin"


def kubernetes_tools() -> Path:
    return tools("kubernetes", *KUBERNETES_PACKAGES)


def node_tools() -> Path:
    return tools("node-tools", "coredns", "prometheus")
