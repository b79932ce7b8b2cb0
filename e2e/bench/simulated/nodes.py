"""Stands in for the scheduler and the kubelets: each Ray Pod is ready as soon as it exists."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import IPv4Address
from itertools import count

from e2e.bench.simulated.watching import METADATA_ONLY, follow
from raycontroller.api import labels
from raycontroller.kube.client import Client, Scope
from raycontroller.kube.connection import Request
from raycontroller.kube.errors import NotFound
from raycontroller.kube.objects import Manifest, key_of
from raycontroller.kube.resources import PODS
from raycontroller.kube.selectors import Selector
from raycontroller.runtime.background import running

_AT_ONCE = 32
_FIRST_ADDRESS = IPv4Address("127.1.0.1")


class Nodes:
    def __init__(self, client: Client) -> None:
        self.pods: Counter[str] = Counter()
        """How many each cluster has, by its name."""
        self.start_head: Callable[[Manifest, str], Awaitable[None]] | None = None
        """Gets a head Pod's metadata and address, before the Pod becomes ready."""
        self._client = client
        self._serials = count()
        self._new: asyncio.PriorityQueue[tuple[int, int, Manifest]] = asyncio.PriorityQueue()

    async def run(self) -> None:
        async with running(*(self._start_pods() for _ in range(_AT_ONCE))):
            scope = Scope(PODS, selector=Selector(labels.CLUSTER))
            await follow(self._client, scope, self._handle, accept=METADATA_ONLY)

    def _handle(self, event: str, pod: Manifest) -> None:
        cluster = pod["metadata"]["labels"][labels.CLUSTER]
        if event == "DELETED":
            self.pods[cluster] -= 1
        elif event == "ADDED":
            self.pods[cluster] += 1
            # Real nodes work side by side, so a small cluster's Pods do not wait for those of a large one.
            self._new.put_nowait((self.pods[cluster] // 100, next(self._serials), pod))

    async def _start_pods(self) -> None:
        while True:
            _, serial, pod = await self._new.get()
            address = str(_FIRST_ADDRESS + serial)
            is_head = pod["metadata"]["labels"][labels.NODE_TYPE] == labels.HEAD
            if is_head and self.start_head:
                await self.start_head(pod, address)
            request = Request(
                "PATCH",
                PODS.path(*key_of(pod), "status"),
                body={"status": ready_status("ray-head" if is_head else "ray-worker", address)},
                content_type="application/merge-patch+json",
                accept=METADATA_ONLY,
            )
            with suppress(NotFound):
                await self._client.send(request)


def ready_status(container: str, address: str) -> Manifest:
    state = {"name": container, "ready": True, "started": True, "state": {"running": {}}}
    conditions = ("PodScheduled", "Initialized", "ContainersReady", "Ready")
    return {
        "phase": "Running",
        "podIP": address,
        "conditions": [{"type": each, "status": "True"} for each in conditions],
        "containerStatuses": [state],
    }
