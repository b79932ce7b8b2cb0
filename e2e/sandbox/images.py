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
DEBIAN = "trixie"
PYTHON = (CHECKOUT / ".python-version").read_text().strip()
# The last one for which Ray 2.46 and 2.52 were built.
RAY_PYTHON = "3.13"
LATEST_RAY_VERSION = "2.61.0"
RAY_VERSION = os.environ.get("RAYCONTROLLER_RAY_VERSION") or LATEST_RAY_VERSION
RAY_IMAGE = f"rayproject/ray:{RAY_VERSION}"
# A Pod's first container only has to hold its namespaces, and the Debian image sleeps by default.
PAUSE_IMAGE = "sandbox/pause:1"
_CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"


@dataclass(frozen=True)
class Image:
    id: str
    name: str

    def save(self, archive: Path) -> None:
        _buildah("push", self.id, f"docker-archive:{archive}:{self.name}")


def debian_image() -> Image:
    return Image(_built_once("debian-image", DEBIAN, _build_debian), PAUSE_IMAGE)


def _python_image(version: str) -> str:
    """Debian with Python in /usr/local, in place of the official Python image."""
    debian = debian_image().id
    return _built_once(f"python-{version}-image", debian, lambda empty: _add_python(empty, debian, version))


def ray_image(version: str = RAY_VERSION) -> Image:
    recipe = Path(__file__).with_name("ray.Dockerfile")
    base = _python_image(RAY_PYTHON)
    image = _built_once(
        f"ray-{version}-image",
        (base, recipe.read_text()),
        lambda empty: build(empty, recipe, BASE_IMAGE=base, RAY_VERSION=version),
    )
    return Image(image, f"rayproject/ray:{version}")


def operator_image() -> Image:
    """The checkout as it is now. The tag follows the content, so only a change restarts a Deployment."""
    progress("Building the operator's image from the Dockerfile")
    image = build(CHECKOUT, CHECKOUT / "Dockerfile", BASE_IMAGE=_python_image(PYTHON))
    return Image(image, f"raycontroller:{image[:12]}")


def build(context: Path, dockerfile: Path, **arguments: str) -> str:
    """Build, reusing unchanged layers, and return the image's id."""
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


def _build_debian(folder: Path) -> str:
    root = folder / "root"
    run("unshare", "--mount", "debootstrap", "--variant=minbase", "--include=ca-certificates", DEBIAN, root)
    for unused in ("dev", "var/cache/apt", "var/lib/apt/lists", "usr/share/doc", "usr/share/locale"):
        shutil.rmtree(root / unused)
    # Builds download packages as the host does, so they must trust what the host trusts.
    trusted = os.environ.get("PIP_CERT") or ssl.get_default_verify_paths().cafile or _CA_BUNDLE
    shutil.copy(trusted, f"{root}{_CA_BUNDLE}")

    return _add_layer(
        "scratch",
        root,
        "--env=PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin",
        "--env=LANG=C.UTF-8",
        "--cmd=sleep infinity",
    )


def _add_python(folder: Path, image: str, version: str) -> str:
    root = folder / "root"
    conda_install(root / "usr/local", f"python={version}", "pip", "--runs-at=/usr/local")
    return _add_layer(image, root, f"--env=PIP_CERT={_CA_BUNDLE}")


def _add_layer(image: str, root: Path, *settings: str) -> str:
    """Move the folder into a new image on top of this one."""
    container = _buildah("from", "--pull-never", image)
    _buildah("add", container, root, "/")
    _buildah("config", *settings, container)
    shutil.rmtree(root)
    return _buildah("commit", "--quiet", "--rm", container)


def _buildah(*arguments: Word) -> str:
    store = cache_home() / "buildah"
    options = (f"--root={store}/images", f"--runroot={store}/run", "--storage-driver=overlay")
    # Its mounts end with its namespace. It cannot see another's mounts either, so one runs at a time.
    with FileLock(f"{store}.lock"):
        return run("unshare", "--mount", "buildah", *options, *arguments).strip()
