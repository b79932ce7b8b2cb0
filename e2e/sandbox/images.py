"""Container images, made by buildah from Debian, conda-forge and PyPI packages with no image registry."""

import os
import resource
import shutil
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from e2e.sandbox.cache import cache_home, cached, conda_install, progress
from e2e.sandbox.processes import Word, run

CHECKOUT = Path(__file__).parents[2]
DEBIAN = "bookworm"
PYTHON = "3.13"
LATEST_RAY_VERSION = "2.61.0"
RAY_VERSION = os.environ.get("RAYCONTROLLER_RAY_VERSION") or LATEST_RAY_VERSION
RAY_IMAGE = f"rayproject/ray:{RAY_VERSION}"
# A Pod's first container only has to hold its namespaces, and the base image sleeps by default.
PAUSE_IMAGE = "sandbox/pause:1"
_CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


@dataclass(frozen=True)
class Image:
    id: str
    name: str

    def save(self, archive: Path) -> None:
        _buildah("push", self.id, f"docker-archive:{archive}:{self.name}")


def base_image() -> Image:
    """Debian with Python in /usr/local, in place of the official Python image."""
    return Image(_built_once("base-image", (DEBIAN, PYTHON), _build_base), PAUSE_IMAGE)


def ray_image(version: str = RAY_VERSION) -> Image:
    recipe = Path(__file__).with_name("ray.Dockerfile")
    inputs = (base_image().id, recipe.read_text())
    image = _built_once(
        f"ray-{version}-image", inputs, lambda empty: build(empty, recipe, RAY_VERSION=version)
    )
    return Image(image, f"rayproject/ray:{version}")


def operator_image() -> Image:
    """The checkout as it is now. The tag follows the content, so only a change restarts a Deployment."""
    progress("Building the operator's image from the Dockerfile")
    image = build(CHECKOUT, CHECKOUT / "Dockerfile")
    return Image(image, f"raycontroller:{image[:12]}")


def build(context: Path, dockerfile: Path, **arguments: str) -> str:
    """Build on the base image, reusing unchanged layers, and return the image's id."""
    arguments = {"BASE_IMAGE": base_image().id, **arguments}
    # Left to itself, buildah asks for higher limits than some machines allow.
    _, open_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    output = _buildah(
        "build",
        "--layers",
        "--pull-never",
        "--isolation=chroot",
        f"--ulimit=nofile={open_files}:{open_files}",
        "--ulimit=nproc=16384:16384",
        *(f"--build-arg={name}={value}" for name, value in arguments.items()),
        f"--file={dockerfile}",
        context,
    )
    return output.split()[-1]


def _built_once(name: str, inputs: object, make: Callable[[Path], str]) -> str:
    return (cached(name, inputs, lambda folder: (folder / "id").write_text(make(folder))) / "id").read_text()


def _build_base(folder: Path) -> str:
    root = folder / "root"
    run("unshare", "--mount", "debootstrap", "--variant=minbase", "--include=ca-certificates", DEBIAN, root)
    conda_install(root / "usr/local", f"python={PYTHON}", "pip", "--runs-at=/usr/local")
    for unused in ("dev", "var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale"):
        shutil.rmtree(root / unused)
    # Builds download packages as the host does, so they must trust what the host trusts.
    trusted = os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile or _CA_BUNDLE
    shutil.copy(trusted, f"{root}{_CA_BUNDLE}")

    container = _buildah("from", "scratch")
    _buildah("add", container, root, "/")
    _buildah(
        "config",
        "--env=PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin",
        "--env=LANG=C.UTF-8",
        f"--env=PIP_CERT={_CA_BUNDLE}",
        "--cmd=sleep infinity",
        container,
    )
    shutil.rmtree(root)
    return _buildah("commit", "--quiet", "--rm", container)


def _buildah(*arguments: Word) -> str:
    store = cache_home() / "buildah"
    options = (f"--root={store}/images", f"--runroot={store}/run", "--storage-driver=overlay")
    # Its mounts end with its namespace. It cannot see another's mounts either, so one runs at a time.
    with FileLock(f"{store}.lock"):
        return run("unshare", "--mount", "buildah", *options, *arguments).strip()
