"""The stage's fake Ray, for heads that also go again."""

import asyncio
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from e2e.bench.simulated.rays import Rays
from e2e.bench.simulated.stage import Stage
from raycontroller.api import labels
from raycontroller.api.service_names import serve_service_name
from raycontroller.kube.errors import NotFound
from raycontroller.kube.objects import Key, Manifest
from raycontroller.kube.resources import ENDPOINT_SLICES
from tests.fake_ray.dashboard import FakeDashboard


class Heads:
    def __init__(self, stage: Stage, hosts: Path) -> None:
        self.dashboards: dict[str, FakeDashboard] = {}
        """By the name of the cluster."""
        self._stage, self._hosts = stage, hosts
        self._started: list[tuple[str, AsyncExitStack]] = []

    async def start(self, pod: Manifest, address: str) -> None:
        given, servers = pod["metadata"]["labels"], AsyncExitStack()
        cluster = given[labels.CLUSTER]
        if labels.SERVE in given:
            # Both clusters of an upgrade list their endpoint under this name.
            endpoints = Key(pod["metadata"]["namespace"], serve_service_name(cluster.rpartition("-")[0]))
            await self._unlist(endpoints)
            servers.push_async_callback(self._unlist, endpoints)
        rays = Rays(self._stage.client, self._hosts, servers)
        with suppress(NotFound):  # The cluster has gone already, and its Secret with it.
            await rays.start(pod, address)
        self.dashboards |= rays.dashboards
        self._started.append((cluster, servers))

    async def run(self) -> None:
        """Stops those whose Pods have gone."""
        while True:
            await asyncio.sleep(0.5)
            for cluster, servers in list(self._started):
                if not self._stage.nodes.pods[cluster]:
                    self._started.remove((cluster, servers))
                    self.dashboards.pop(cluster, None)
                    await servers.aclose()

    async def _unlist(self, key: Key) -> None:
        if found := await self._stage.client.find(ENDPOINT_SLICES, key):
            await self._stage.client.delete(ENDPOINT_SLICES, key, found["metadata"]["uid"])
