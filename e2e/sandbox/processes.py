"""Commands that explain their failure, and servers that cannot outlive their parent."""

import shlex
import signal
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

Word = str | Path

# The kernel sends the parent-death signal when the *thread* that forked ends, so one lasting thread forks.
_forker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="forker")


class SandboxError(Exception):
    """A failure whose message says all there is to say."""


class CommandError(SandboxError):
    def __init__(self, result: subprocess.CompletedProcess[str]) -> None:
        self.returncode, self.stdout, self.stderr = result.returncode, result.stdout, result.stderr
        command = shlex.join(map(str, result.args))
        super().__init__(f"{command} exited with {self.returncode}:\n{self.stdout}{self.stderr}")


def run(*command: Word, input: str | None = None, **options: Any) -> str:
    """Return what the command printed, or raise CommandError."""
    result = subprocess.run(command, input=input or "", capture_output=True, text=True, **options)
    if result.returncode:
        raise CommandError(result)
    return result.stdout


def succeeds(action: Callable[..., object], *arguments: Word) -> bool:
    try:
        action(*arguments)
    except CommandError:
        return False
    return True


def tail(log: Path, lines: int = 30) -> str:
    return "\n".join(log.read_text(errors="replace").splitlines()[-lines:])


class Server:
    """A background process that logs to a file and dies with this process, even after `kill -9`.

    `on_parent_death` names the signal that it then gets; "clear" lets it live on.
    """

    def __init__(self, *command: Word, log: Path, on_parent_death: str = "KILL", **options: Any) -> None:
        self.log = log
        with log.open("ab") as output:
            self.process: subprocess.Popen[bytes] = _forker.submit(
                subprocess.Popen,
                ["setpriv", "--pdeathsig", on_parent_death, *command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **options,
            ).result()

    def wait_until(self, ready: Callable[[], object], timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        while not ready():
            if self.process.poll() is not None:
                raise SandboxError(
                    f"{self.log.stem} exited with {self.process.returncode}:\n{tail(self.log)}"
                )
            if time.monotonic() > deadline:
                raise SandboxError(f"{self.log.stem} is not ready after {timeout:g} s:\n{tail(self.log)}")
            time.sleep(0.2)

    def stop(self, how: signal.Signals = signal.SIGKILL) -> None:
        self.process.send_signal(how)
        self.process.wait()
