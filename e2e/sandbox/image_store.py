"""Gives each sandbox its images at once.

Two containerds cannot share a root folder, and unpacking Ray takes long. So the images are unpacked once into
a seed. A sandbox gets its own copy of the seed's databases, and links to the layers, which never change.
"""

import shutil
import tempfile
from pathlib import Path

from e2e.sandbox.cache import cached
from e2e.sandbox.images import debian_image, ray_image
from e2e.sandbox.processes import Server, run, succeeds

IMPORT = ("--namespace=k8s.io", "images", "import")
_LAYER_FOLDERS = (
    "io.containerd.snapshotter.v1.overlayfs/snapshots",
    "io.containerd.content.v1.content/blobs/sha256",
)
_SEEDING_CONFIG = """
version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
"""


def seed() -> Path:
    images = (debian_image(), ray_image())

    def unpack(root: Path) -> None:
        with tempfile.TemporaryDirectory() as temporary:
            scratch = Path(temporary)
            config, socket, archive = scratch / "config.toml", scratch / "socket", root / "image.tar"
            config.write_text(_SEEDING_CONFIG)
            flags = (f"--config={config}", f"--root={root}", f"--state={scratch}", f"--address={socket}")
            containerd = Server(
                "unshare", "--mount", "--net", "containerd", *flags, log=scratch / "containerd.log"
            )
            try:
                containerd.wait_until(lambda: succeeds(run, "ctr", "--address", socket, "version"))
                for image in images:
                    image.save(archive)
                    run("ctr", "--address", socket, *IMPORT, archive)
                    archive.unlink()
            finally:
                containerd.stop()

    return cached("unpacked-images", (images, run("containerd", "--version")), unpack)


def clone(seed: Path, root: Path) -> None:
    shared = [seed / folder for folder in _LAYER_FOLDERS]
    shutil.copytree(seed, root, ignore=lambda folder, names: names if Path(folder) in shared else [])
    for folder in shared:
        for layer in folder.iterdir():
            (root / layer.relative_to(seed)).symlink_to(layer)
