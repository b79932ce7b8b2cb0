"""The operator processes of one run. One that is killed or paused gets a successor."""

import multiprocessing
import os
import signal
from contextlib import AsyncExitStack, suppress
from multiprocessing import forkserver
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NamedTuple

import orjson

from e2e.bench.simulated.watching import until
from e2e.faults import child
from e2e.faults.proxy import Proxy
from e2e.faults.rules import ONE_WRITER, STAYS_UP, Violation
from e2e.faults.wire import Wire
from raycontroller.kube.client import Client

_FORKS = multiprocessing.get_context("forkserver")


def start_fork_server() -> None:
    """Returns at once, while that imports the operator."""
    _FORKS.set_forkserver_preload([child.__name__])
    forkserver.ensure_running()


class Operator(NamedTuple):
    process: BaseProcess
    proxy: Proxy


class Operators:
    def __init__(self, upstream: Client, wire: Wire, log: Path, *, elects: bool, without: str | None) -> None:
        """`log` is named after the namespace.

        Unless it `elects`, a successor does not wait out a Lease, but only its predecessor's last writes.
        """
        self.log = log
        self.leader: Operator | None = None
        self._upstream, self._wire, self._elects, self._without = upstream, wire, elects, without
        self._stack = AsyncExitStack()
        self._ending: Operator | None = None
        """One that was killed or woken, until it has exited."""
        self._paused: Operator | None = None
        self._writes_when_woken: int | None = None
        log.touch()

    async def aclose(self) -> None:
        await self._stack.aclose()

    @property
    def obstacle(self) -> str | None:
        """Why quiet would not mean that all is done."""
        if self._ending:
            return "the last leader has not exited"
        if not (self.leader and self.leader.proxy.is_at_work):
            return "no operator leads and has all its watches"
        return None

    @property
    def is_busy(self) -> bool:
        """Whether the leader runs at this moment, or waits for a core."""
        if self.leader is None:
            return False
        with suppress(OSError):  # It has exited.
            return Path(f"/proc/{self.leader.process.pid}/stat").read_text().rpartition(") ")[2][0] != "S"
        return False

    async def tend(self) -> None:
        if self._ending:
            if self._writes_when_woken not in (None, self._ending.proxy.writes):
                raise Violation(ONE_WRITER, "It wrote after it was woken")
            if self._ending.process.exitcode is not None:
                self._ending = self._writes_when_woken = None
        elif self.leader is None:
            if not self._wire.is_writing:
                await self._start()
        elif (code := self.leader.process.exitcode) is not None:
            raise Violation(STAYS_UP, f"It exited with {code}")

    def kill(self) -> None:
        self._ending, self.leader = self.leader, None
        self._ending.process.kill()

    def pause(self) -> None:
        self._paused, self.leader = self.leader, None
        os.kill(self._paused.process.pid, signal.SIGSTOP)

    def wake(self) -> bool:
        """Whether there was one to wake."""
        if self._paused is None:
            return False
        self._ending, self._paused = self._paused, None
        self._writes_when_woken = self._ending.proxy.writes
        self._wire.note("the last leader wakes up")
        os.kill(self._ending.process.pid, signal.SIGCONT)
        return True

    async def _start(self) -> None:
        proxy, namespace = Proxy(self._upstream, self._wire), self.log.stem
        kubeconfig = self.log.with_suffix(".kubeconfig")
        kubeconfig.write_bytes(_kubeconfig(await self._stack.enter_async_context(proxy.serving())))
        flags = [
            f"--kubeconfig={kubeconfig}",
            f"--watch-namespace={namespace}",
            f"--enable-leader-election={str(self._elects).lower()}",
            f"--leader-election-namespace={namespace}",
            "--metrics-addr=0",
            "--health-probe-bind-address=0",
            "--log-stdout-encoder=console",
            "--zap-log-level=debug",
        ]
        process = _FORKS.Process(target=child.operate, args=(flags, self.log, self._without), daemon=True)
        process.start()
        self._stack.push_async_callback(_end, process)
        self.leader = Operator(process, proxy)
        self._wire.note("an operator starts")


async def _end(process: BaseProcess) -> None:
    if process.exitcode is None:
        process.kill()
    await until(lambda: process.exitcode is not None)
    process.close()


def _kubeconfig(url: str) -> bytes:
    config = {
        "clusters": [{"name": "proxy", "cluster": {"server": url}}],
        "users": [{"name": "proxy", "user": {"token": "the proxy presents its own"}}],
        "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
        "current-context": "proxy",
    }
    return orjson.dumps(config)
