"""One contender on one fresh API server, and the instruments around it."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path
from typing import Self

from prometheus_client.parser import text_string_to_metric_families

from e2e.bench.contenders import Process
from e2e.bench.simulated.enclosure import replace_hosts
from e2e.bench.simulated.nodes import Nodes
from e2e.bench.simulated.rays import Rays
from e2e.bench.simulated.shapes import Shape
from e2e.bench.simulated.watching import Statuses, follow, until
from e2e.sandbox.control_plane import ControlPlane
from e2e.sandbox.processes import Server, Word
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS, RAY_SERVICES
from raycontroller.kube.client import Client, Scope
from raycontroller.kube.connection import Request
from raycontroller.kube.credentials import Credentials
from raycontroller.kube.objects import Key, Manifest, key_of
from raycontroller.kube.resources import LEASES, NAMESPACES, SERVICE_ACCOUNTS, Resource
from raycontroller.runtime.background import running
from raycontroller.runtime.tasks import together

_HOME = "operator"
_APPLIED_AT_ONCE = 16


class Stage:
    def __init__(
        self, plane: ControlPlane, command: Sequence[Word], shape: Shape, hosts: Path, stack: AsyncExitStack
    ) -> None:
        self.shape = shape
        self.client = Client(Credentials(plane.kubeconfig))
        self.nodes = Nodes(self.client)
        self.rays = Rays(self.client, hosts, stack)
        self.clusters, self.jobs, self.services = (
            Statuses(self.client, kind) for kind in (RAY_CLUSTERS, RAY_JOBS, RAY_SERVICES)
        )
        self.renewals: list[float] = []
        """When the contender wrote its Lease."""
        self._plane, self._command, self._stack = plane, command, stack
        self._processes: list[Process] = []

    @classmethod
    @asynccontextmanager
    async def set_up(cls, plane: ControlPlane, command: Sequence[Word], shape: Shape) -> AsyncIterator[Self]:
        """Needs a mount namespace of its own, in which it replaces /etc/hosts."""
        hosts = replace_hosts(plane.directory)
        plane.create_namespace(_HOME)
        grant = ("--clusterrole=cluster-admin", f"--serviceaccount={_HOME}:default")
        plane.kubectl("create", "clusterrolebinding", _HOME, *grant)
        async with AsyncExitStack() as stack:
            stage = cls(plane, command, shape, hosts, stack)
            await stack.enter_async_context(aclosing(stage.client))
            await stage._prepare()
            lease = follow(
                stage.client, Scope(LEASES, _HOME), lambda *_: stage.renewals.append(time.monotonic())
            )
            followers = (stage.nodes, stage.clusters, stage.jobs, stage.services)
            async with running(lease, stage._supervise(), *(each.run() for each in followers)):
                yield stage

    def start(self, *flags: str) -> Process:
        """As a ServiceAccount, so that Priority and Fairness treats it as it would in a cluster."""
        server = Server(
            *self._command,
            f"--kubeconfig={self._kubeconfig}",
            f"--leader-election-namespace={_HOME}",
            "--metrics-addr=0",
            "--health-probe-bind-address=0",
            *flags,
            log=self._plane.directory / "logs" / f"contender-{len(self._processes)}.log",
        )
        self._stack.callback(server.stop)
        self._processes.append(Process(server))
        return self._processes[-1]

    async def start_warm(self) -> Process:
        """Returns once it has served one small cluster, and is idle."""
        process = self.start()
        await self.run_clusters([self.shape.cluster("warm", 0, 1)], 1)
        await process.quiet()
        return process

    async def create(self, resource: Resource, manifests: Iterable[Manifest]) -> list[Key]:
        async def one(manifest: Manifest) -> None:
            keys.append(key_of(await self.client.create(resource, manifest)))

        keys: list[Key] = []
        await together(map(one, manifests), at_once=_APPLIED_AT_ONCE)
        return keys

    async def run_clusters(self, manifests: Sequence[Manifest], workers: int) -> float:
        """The seconds from the first apply until all are ready."""
        began = time.monotonic()
        return await self._ready(await self.create(RAY_CLUSTERS, manifests), workers) - began

    async def scale_clusters(self, keys: Sequence[Key], workers: int, *, most: int) -> float:
        began = time.monotonic()
        patch = {"spec": {"workerGroupSpecs": self.shape.worker_groups(workers, most=most)}}
        await together(
            (self.client.patch(RAY_CLUSTERS, key, patch) for key in keys), at_once=_APPLIED_AT_ONCE
        )
        await self._ready(keys, workers)
        await until(lambda: all(self.nodes.pods[key.name] == workers + 1 for key in keys))
        return time.monotonic() - began

    async def versions(self, *resources: Resource) -> dict[str, str]:
        """Of every object of these kinds, by its UID."""
        return {
            item["metadata"]["uid"]: item["metadata"]["resourceVersion"]
            for resource in resources
            async for page in self.client.pages(Scope(resource), metadata_only=True)
            for item in page["items"]
        }

    async def requests(self) -> float:
        """The contender's, as the API server counts them: nobody else here is a ServiceAccount."""
        name = "apiserver_flowcontrol_dispatched_requests_total"
        return await self._count(name, lambda labels: labels["flow_schema"] == "service-accounts")

    async def writes(self) -> float:
        """Everyone's, but for those to Leases."""
        reads = ("GET", "LIST", "WATCH")
        return await self._count(
            "apiserver_request_total",
            lambda labels: labels["verb"] not in reads and labels["resource"] != "leases",
        )

    async def _count(self, name: str, is_counted: Callable[[dict[str, str]], bool]) -> float:
        async with await self.client.forward(
            Request("GET", "/metrics", accept="text/plain"), None, {}
        ) as reply:
            lines = [line for line in (await reply.text()).splitlines() if line.startswith(name)]
        assert lines, f"the API server reports no {name}, which would pass for a count of 0"
        families = text_string_to_metric_families("\n".join(lines))
        return sum(each.value for family in families for each in family.samples if is_counted(each.labels))

    async def _ready(self, keys: Iterable[Key], workers: int) -> float:
        def is_ready(status: Manifest) -> bool:
            return status.get("state") == "ready" and status.get("readyWorkerReplicas", 0) == workers

        return max((await self.clusters.reach(keys, is_ready)).values())

    async def _supervise(self) -> None:
        while True:
            await asyncio.sleep(1)
            for process in self._processes:
                process.require_alive()

    async def _prepare(self) -> None:
        # The server starts a kind's cache on first use, and refuses watches until that is full.
        await self.versions(RAY_CLUSTERS, RAY_JOBS, RAY_SERVICES)
        await asyncio.sleep(1)
        names = [self.shape.namespace(index) for index in range(self.shape.namespaces)]
        await self.create(NAMESPACES, ({"metadata": {"name": name}} for name in names))
        await self.create(
            SERVICE_ACCOUNTS, ({"metadata": {"name": "default", "namespace": each}} for each in names)
        )
        self._kubeconfig: Path = self._plane.service_account_kubeconfig(_HOME, "default")
