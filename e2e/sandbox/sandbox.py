"""A real one-node cluster in namespaces of its own, with no link to the outside."""

import os
import re
import signal
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import Timeout

from e2e.sandbox import host, image_store, keeper
from e2e.sandbox.cache import cache_home, kubernetes_tools, node_tools, progress
from e2e.sandbox.cluster import Cluster
from e2e.sandbox.images import CHECKOUT, Image
from e2e.sandbox.processes import SandboxError, Server, Word

DEFAULT_MEMORY_GIB = 8


def chosen_name(default: str = "default") -> str:
    return os.environ.get("RAYCONTROLLER_SANDBOX") or default


def _home() -> Path:
    return cache_home() / "sandboxes"


class Sandbox(Cluster):
    """A handle on the sandbox of this name, whether or not it runs.

    As a context manager it starts the sandbox, which then ends with the block or with this process.
    """

    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,39}", name):
            raise SandboxError(
                f"{name!r} is no sandbox name: use up to 40 lower-case letters, digits or hyphens."
            )
        self.name = name
        self.directory = _home() / name

    @classmethod
    def all(cls) -> list[Self]:
        return [cls(folder.name) for folder in sorted(_home().glob("*/"))]

    def __enter__(self) -> Self:
        self.up(detach=False)
        return self

    def __exit__(self, *_: object) -> None:
        self.down()

    @property
    def running(self) -> bool:
        if not self.directory.exists():
            return False
        try:
            with keeper.life_lock(self.directory).acquire(blocking=False):
                return False
        except Timeout:
            return True

    def up(self, *, detach: bool = True, memory_gib: float = DEFAULT_MEMORY_GIB) -> None:
        """Start from empty state, first installing and building whatever the cache lacks."""
        host.prepare()
        if self.running:
            raise SandboxError(f"The sandbox {self.name} is already running.")
        kubernetes_tools()
        node_tools()
        seed = image_store.seed()

        progress(f"Starting the sandbox {self.name}")
        keeper.clean_up(self.directory)
        self.directory.mkdir(mode=0o700, parents=True)
        (self.directory / "logs").mkdir()
        image_store.clone(seed, self.directory / "var-lib" / "containerd")
        # The log lives elsewhere, because a failed start takes the sandbox's folder with it.
        with tempfile.TemporaryDirectory() as scratch:
            process = Server(
                *(sys.executable, "-m", "e2e.sandbox.keeper", self.directory, str(int(memory_gib * 2**30))),
                log=Path(scratch, "sandbox.log"),
                on_parent_death="clear" if detach else "TERM",
                start_new_session=True,
                cwd=CHECKOUT,
            )
            try:
                process.wait_until((self.directory / "ready").exists, timeout=300)
            except BaseException:
                process.stop(signal.SIGTERM)
                raise

    def down(self) -> None:
        """Stop, and leave no process, mount, control group or file. It is fine if nothing runs."""
        if self.running:
            with suppress(ProcessLookupError):  # It may be stopping already.
                os.kill(self._node_pid(), signal.SIGKILL)
        if self.directory.exists():
            with keeper.life_lock(self.directory).acquire(timeout=120):
                keeper.clean_up(self.directory)  # In case the keeper itself was killed.

    def command(self, *command: Word) -> list[Word]:
        """Inside, a command sees the host's files, and the cluster's network, DNS and processes."""
        if not self.running:
            raise SandboxError(f"The sandbox {self.name} is not running.")
        pid = self._node_pid()
        enter = (
            "nsenter",
            f"--target={pid}",
            "--net",
            "--mount",
            "--uts",
            f"--pid=/proc/{pid}/ns/pid_for_children",
        )
        # nsenter forks, and killing it would otherwise leave the command running.
        tied = ("setpriv", "--pdeathsig", "KILL")
        return [*enter, *tied, "env", f"--chdir={Path.cwd()}", *super().command(*command)]

    def programs(self) -> list[Path]:
        return [*super().programs(), node_tools()]

    def load(self, image: Image) -> None:
        """Make an image available to Pods under its name."""
        if any(name.endswith(f"/{image.name}") for name in self._image_names()):
            return
        progress(f"Loading {image.name}")
        with tempfile.TemporaryDirectory(dir=self.directory) as scratch:
            archive = Path(scratch, "image.tar")
            image.save(archive)
            self.run("ctr", *image_store.IMPORT, archive)

    def alias(self, name: str, *others: str) -> None:
        """Give a loaded image more names. Each has its owner and its tag, as in `library/redis:7.4`."""
        full = next(each for each in self._image_names() if each.endswith(f"/{name}"))
        names = [full.removesuffix(name) + other for other in others]
        self.run("ctr", "--namespace=k8s.io", "images", "tag", "--force", full, *names)

    def _image_names(self) -> list[str]:
        return self.run("ctr", "--namespace=k8s.io", "images", "list", "--quiet").split()

    def _node_pid(self) -> int:
        return int((self.directory / "node.pid").read_text())
