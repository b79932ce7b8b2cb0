"""What the full sandbox needs from the machine: root, and a few Debian or Ubuntu packages."""

import os
import shutil
from pathlib import Path

from filelock import FileLock

from e2e.sandbox.cache import cache_home, progress
from e2e.sandbox.processes import SandboxError, run

CNI_PLUGINS = Path("/usr/lib/cni")

# Each package with what it provides. Going by that keeps apt from replacing Docker's own containerd.
PACKAGES = {
    "buildah": "buildah",
    "conntrack": "conntrack",
    "containerd": "containerd",
    "containernetworking-plugins": f"{CNI_PLUGINS}/ptp",
    "curl": "curl",
    "debian-archive-keyring": "/usr/share/keyrings/debian-archive-keyring.gpg",
    "debootstrap": "debootstrap",
    "iproute2": "ip",
    "iptables": "iptables",
    "runc": "runc",
}


def prepare() -> None:
    if os.geteuid() != 0:
        raise SandboxError("The sandbox runs containers, which needs root. Run this again with sudo.")
    with FileLock(cache_home() / "apt.lock"):
        missing = [
            name for name, gives in PACKAGES.items() if not (shutil.which(gives) or Path(gives).is_file())
        ]
        if missing:
            progress(f"Installing {', '.join(missing)}")
            unattended = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
            run("apt-get", "update")
            # Newer releases of buildah do not start without netavark, which they only recommend.
            run("apt-get", "install", "--yes", "--install-recommends", *missing, env=unattended)
