"""The programs that are compared, and what one of them uses while it runs."""

import asyncio
import os
import signal
import sys
from pathlib import Path

from e2e.sandbox.processes import SandboxError, Server, Word, tail

OURS = "raycontroller"
DEFAULT = "KubeRay"
TUNED = "KubeRay tuned"
CEILING = "ceiling"
PROGRAM = Path(sys.executable).with_name("raycontroller")

_QUIET_SECONDS = 3
_QUIET_CPU = 0.05
_MOST_SECONDS = 60
"""The routine checks of a very large fleet never leave an operator that quiet."""


def command(contender: str, peer: Path | None) -> list[Word]:
    if contender == OURS:
        return [PROGRAM, "run"]
    if contender == CEILING:
        return [sys.executable, "-m", "e2e.bench.simulated.ceiling"]
    assert peer
    tuning = ["--reconcile-concurrency=16", "--qps=2000", "--burst=4000"]
    return [peer, *(tuning if contender == TUNED else [])]


class Process:
    def __init__(self, server: Server) -> None:
        self._server, self._is_stopped = server, False
        self._proc = Path("/proc", str(server.process.pid))

    def require_alive(self) -> None:
        if (code := self._server.process.poll()) is not None and not self._is_stopped:
            raise SandboxError(f"{self._server.log.stem} exited with {code}:\n{tail(self._server.log)}")

    def cpu_seconds(self) -> float:
        user, system = (self._proc / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def mebibytes(self, field: str = "VmRSS") -> float:
        return int((self._proc / "status").read_text().partition(f"{field}:")[2].split()[0]) / 1024

    def log_lines(self) -> int:
        return self._server.log.read_bytes().count(b"\n")

    async def quiet(self) -> None:
        """Returns once it has all but stopped working, so that what it does late is counted too."""
        readings = [self.cpu_seconds()]
        for second in range(1, _MOST_SECONDS):
            await asyncio.sleep(1)
            readings.append(self.cpu_seconds())
            if second >= _QUIET_SECONDS and readings[-1] - readings[-1 - _QUIET_SECONDS] <= _QUIET_CPU:
                return

    async def stop(self) -> None:
        self._is_stopped = True
        await asyncio.to_thread(self._server.stop, signal.SIGTERM)
