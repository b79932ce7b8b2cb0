"""One control group around a whole sandbox. It bounds the memory, and every Pod's group nests inside it."""

import contextlib
import ctypes
import errno
import os
import time
from pathlib import Path

from e2e.sandbox.processes import run

ROOT = Path("/sys/fs/cgroup")
_CLONE_NEWCGROUP = 0x02000000


def is_v2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def _hierarchies() -> list[tuple[str, Path, str]]:
    """For each v1 hierarchy: its mount options, its mount point and the group of this process."""
    rows = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return [
        (options, ROOT / options.removeprefix("name="), group.lstrip("/"))
        for _, options, group in rows
        if options
    ]


def plan(name: str) -> list[Path]:
    """The folders of a new group, one in each hierarchy."""
    if is_v2():
        # In v2 a group that holds processes, as ours does, cannot hand controllers down to a child.
        return [ROOT / name]
    return [mount / group / name for _, mount, group in _hierarchies() if mount.exists()]


def create(folders: list[Path], memory: int) -> None:
    if is_v2():
        # systemd hands down only what its own units ask for, which may not include cpu.
        _hand_down_controllers()
    for folder in folders:
        folder.mkdir()
        for limit in (folder / "memory.max", folder / "memory.limit_in_bytes"):
            if limit.exists():
                limit.write_text(str(memory))
        if folder.is_relative_to(ROOT / "cpuset"):
            # A new v1 cpuset is empty, and takes no process.
            for setting in ("cpuset.cpus", "cpuset.mems"):
                (folder / setting).write_text((folder.parent / setting).read_text())


def _hand_down_controllers() -> None:
    """Give the v2 groups below the top the controllers without which no container starts."""
    (ROOT / "cgroup.subtree_control").write_text("+cpu +memory +pids")


def enter(folders: list[Path]) -> None:
    """Move this process into the group, and into a new cgroup namespace that has the group at its top."""
    _join(folders)
    # conda-forge's Python is built on headers that lack os.CLONE_NEWCGROUP.
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWCGROUP):
        raise OSError(ctypes.get_errno(), "Cannot make a cgroup namespace")
    if is_v2():
        # The top must be empty to hand controllers down, so leave it before any fork.
        leaf = folders[0] / "init"
        leaf.mkdir()
        _join([leaf])


def _join(folders: list[Path]) -> None:
    for folder in folders:
        (folder / "cgroup.procs").write_text("0")


def remove(folders: list[Path], timeout: float = 60) -> None:
    """Remove the group and all below it, as soon as its killed processes are gone."""
    deadline = time.monotonic() + timeout
    for folder in folders:
        for group, _, _ in os.walk(folder, topdown=False):
            while not _try_remove(Path(group), last_try=time.monotonic() > deadline):
                time.sleep(0.05)


def _try_remove(group: Path, *, last_try: bool) -> bool:
    try:
        with contextlib.suppress(FileNotFoundError):
            group.rmdir()
    except OSError as error:
        if error.errno != errno.EBUSY or last_try:
            raise
        return False
    return True


def mount_as_root() -> None:
    """Inside a new cgroup namespace, show the sandbox's group as the top of each hierarchy."""
    unified = is_v2()
    run("umount", "--recursive", ROOT)
    if unified:
        run("mount", "-t", "cgroup2", "cgroup2", ROOT)
        _hand_down_controllers()
        return
    run("mount", "-t", "tmpfs", "tmpfs", ROOT)
    for options, mount, _ in _hierarchies():
        mount.mkdir()
        run("mount", "-t", "cgroup", "-o", f"none,{options}" if "=" in options else options, "cgroup", mount)
        if "," in options:
            for controller in options.split(","):
                (ROOT / controller).symlink_to(mount)
