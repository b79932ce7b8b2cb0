"""Leader election on a Lease.

A Lease fences nothing: a process that was paused can wake up believing that it leads. So every write first
calls `check`, which trusts the Lease only until `renew_deadline` after the last good renewal was sent. What
remains is a request that is held up between that check and the server for the rest of the Lease.

Clocks are never compared across machines. A record expires when we have seen it unchanged for its duration.
"""

import asyncio
import random
import socket
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import structlog

from raycontroller.kube.client import Client
from raycontroller.kube.errors import AlreadyExists, Conflict, KubeError
from raycontroller.kube.objects import Key, Manifest, format_time
from raycontroller.kube.resources import LEASES
from raycontroller.runtime.metrics import LEADING

log = structlog.get_logger(logger_name="leaderelection")


class LeaseLost(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Timing:
    duration: int = 15
    renew_deadline: float = 10.0
    renew_every: float = 2.0
    poll_every: float = 0.25
    """Plus jitter. KubeRay's role may not watch Leases, so a quick takeover needs quick polls."""
    request_timeout: float = 5.0


class Elector:
    def __init__(self, client: Client, lease: Key, timing: Timing | None = None) -> None:
        """`client` must share no connection or limit with the reconcilers."""
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self._client, self._key, self._timing = client, lease, timing or Timing()
        self._lease: Manifest | None = None
        self._unchanged_since = 0.0
        self._trusted_until = 0.0
        self._last_problem = ""
        self.had_no_rival = False
        """Whether nobody else has held the Lease since `look`."""
        LEADING.labels(lease.name).set_function(lambda: self.leading)

    @property
    def leading(self) -> bool:
        return time.monotonic() < self._trusted_until

    def check(self) -> None:
        if not self.leading:
            raise LeaseLost(f"this process no longer holds the Lease {self._key}")

    async def look(self) -> None:
        """Reads the Lease without claiming it. Its time to expire counts from now."""
        with suppress(KubeError, TimeoutError):  # `acquire` reports these.
            await asyncio.wait_for(self._read(), self._timing.request_timeout)
            self.had_no_rival = not self._holder

    async def acquire(self) -> None:
        log.info("Waiting for the Lease", lease=str(self._key), identity=self.identity)
        while not await self._try_to_hold():  # noqa: ASYNC110 - see Timing.poll_every
            await asyncio.sleep(self._timing.poll_every * random.uniform(1, 2.2))
        log.info("Acquired the Lease", lease=str(self._key))

    async def keep(self) -> None:
        """Renews until cancelled, or raises LeaseLost."""
        while True:
            try:
                async with asyncio.timeout(self._trusted_until - time.monotonic()):
                    await asyncio.sleep(self._timing.renew_every)
                    self.check()
                    await self._try_to_hold()
            except TimeoutError:
                self._trusted_until = 0
            self.check()

    async def release(self) -> None:
        """Lets a standby take over at once. The workers must have stopped."""
        self._trusted_until = 0
        try:
            async with asyncio.timeout(self._timing.request_timeout):
                # Read again, since a cancelled claim or renewal may have gone through.
                await self._read()
                if self._holder == self.identity:
                    await self._write({"holderIdentity": "", "leaseDurationSeconds": 1})
                    log.info("Released the Lease", lease=str(self._key))
        except (KubeError, TimeoutError) as error:
            log.error("Cannot release the Lease; it will expire", error=str(error) or "timed out")

    @property
    def _spec(self) -> Manifest:
        return self._lease.get("spec", {}) if self._lease else {}

    @property
    def _holder(self) -> str:
        return str(self._spec.get("holderIdentity", ""))

    async def _try_to_hold(self) -> bool:
        try:
            async with asyncio.timeout(self._timing.request_timeout):
                held = await self._hold()
        except Conflict, AlreadyExists:
            return False
        except (KubeError, TimeoutError) as error:
            if (problem := str(error) or "timed out") != self._last_problem:
                log.error("Cannot reach the Lease", lease=str(self._key), error=problem)
            self._last_problem = problem
            return False
        self._last_problem = ""
        return held

    async def _hold(self) -> bool:
        await self._read()
        is_ours = self._holder == self.identity
        expired = time.monotonic() - self._unchanged_since > self._spec.get("leaseDurationSeconds", 0)
        if self._holder and not is_ours and (self.leading or not expired):
            self._trusted_until = 0
            return False

        sent, now = time.monotonic(), format_time(datetime.now(UTC), micro=True)
        claim = {
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self._timing.duration,
            "renewTime": now,
        }
        if not is_ours:
            transitions = self._spec.get("leaseTransitions", 0) + 1 if self._lease else 0
            claim |= {"acquireTime": now, "leaseTransitions": transitions}
        await self._write(claim)
        self._trusted_until = sent + self._timing.renew_deadline
        return True

    async def _read(self) -> None:
        before, self._lease = self._spec, await self._client.find(LEASES, self._key)
        if self._spec != before:
            self._unchanged_since, self.had_no_rival = time.monotonic(), False

    async def _write(self, changes: Manifest) -> None:
        if self._lease is None:
            metadata = {"namespace": self._key.namespace, "name": self._key.name}
            self._lease = await self._client.create(LEASES, {"metadata": metadata, "spec": changes})
        else:
            self._lease = await self._client.replace(LEASES, {**self._lease, "spec": self._spec | changes})
