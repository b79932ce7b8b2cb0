"""Runs informers and controllers in one process, and starts and stops them in order."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Self

import structlog

from raycontroller.informers.collection import Collection
from raycontroller.kube.client import Client
from raycontroller.kube.connection import Limits
from raycontroller.kube.credentials import Credentials
from raycontroller.kube.dry_client import DryClient
from raycontroller.kube.objects import Key, Object
from raycontroller.kube.resources import EVENTS, LEASES, Resource
from raycontroller.kube.selectors import Selector
from raycontroller.runtime import preflight
from raycontroller.runtime.background import running
from raycontroller.runtime.controller import Controller
from raycontroller.runtime.dry_run import Rehearser
from raycontroller.runtime.election import Elector, Timing
from raycontroller.runtime.endpoints import Address, metrics_handler, probe_handler, serve
from raycontroller.runtime.events import Broadcaster, Recorder
from raycontroller.runtime.metrics import TASKS
from raycontroller.runtime.preflight import Right, StartupError
from raycontroller.runtime.reconcile import Reconcile
from raycontroller.runtime.tasks import together
from raycontroller.runtime.watches import Watch

log = structlog.get_logger(logger_name="manager")

SYNC_SECONDS = 120
# With the Lease's request timeout, these fit the 30 s that a Pod gets to stop.
DRAIN_SECONDS = 15
FLUSH_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Options:
    namespaces: Sequence[str] = ()
    """Empty for all."""
    limits: Limits = field(default_factory=Limits)
    lease_name: str | None = None
    """None turns leader election off."""
    lease_namespace: str | None = None
    lease_timing: Timing = field(default_factory=Timing)
    metrics_address: Address | None = None
    probe_address: Address | None = None
    dry_run: bool = False
    """Logs the writes in place of making them, and takes no Lease."""


class Manager:
    """Connect, add informers and controllers, then `run`."""

    def __init__(self, credentials: Credentials, options: Options) -> None:
        client_type = DryClient if options.dry_run else Client
        self.client: Client = client_type(credentials, options.limits)
        self.groups: set[str] = set()
        """The API groups that the server offered at start-up."""
        self.dry_run = options.dry_run
        self._options = options
        # Each has its own connections and limits, so that the passes' requests hold up neither.
        self._lease_client = client_type(credentials)
        self._event_client = client_type(credentials, options.limits)
        self._elector: Elector | None = None
        self._events = Broadcaster(self._event_client)
        self._informers: dict[tuple[Resource, type, Selector | None], Collection[Any]] = {}
        self._required: dict[Collection[Any], None] = {}
        self._rights: list[Right] = []
        self._controllers: list[Controller] = []
        self._services: list[Callable[[], Coroutine[Any, Any, None]]] = []
        self._stopping = asyncio.Event()

    @classmethod
    @asynccontextmanager
    async def connect(cls, credentials: Credentials, options: Options) -> AsyncIterator[Self]:
        manager = cls(credentials, options)
        async with aclosing(manager.client), aclosing(manager._lease_client), aclosing(manager._event_client):
            manager.groups = await preflight.served_groups(manager.client)
            if options.lease_name and not options.dry_run:
                namespace = options.lease_namespace or (await credentials.current()).namespace
                manager._elect_by(Key(namespace, options.lease_name))
            yield manager

    def collection[T: Object](
        self,
        resource: Resource,
        model: type[T],
        selector: Selector | None = None,
        *,
        needs: Iterable[str] | None = (),
    ) -> Collection[T]:
        """The shared informer for these objects.

        `needs` lists the rights to check at start-up besides reading, as "create" or "patch status". None
        makes the kind optional: nothing is checked, and the watch starts with the first call of `sync`.
        """
        identity = (resource, model, selector)
        if identity not in self._informers:
            namespaces = self._options.namespaces
            self._informers[identity] = Collection(self.client, resource, model, selector, namespaces)
        if needs is not None:
            self._required[self._informers[identity]] = None
            self._need(resource, ["list", "watch", *needs])
        return self._informers[identity]

    def recorder(self, resource: Resource) -> Recorder:
        self._need(EVENTS, ["create", "patch"])
        return Recorder(self._events, resource)

    def add_controller(
        self, kind: str, reconcile: Reconcile, *, watches: Iterable[Watch[Any]], workers: int
    ) -> Controller:
        if self.dry_run:
            reconcile = Rehearser(kind, reconcile).reconcile
        self._controllers.append(Controller(kind, reconcile, watches, workers))
        return self._controllers[-1]

    def add_service(self, run: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """A background task that runs while this process leads, and is cancelled after the last pass."""
        self._services.append(run)

    def stop(self) -> None:
        log.info("Stopping")
        self._stopping.set()

    async def run(self) -> None:
        """Returns after `stop`. A lost Lease or a crashed task ends everything at once, and is raised."""
        loop = asyncio.get_running_loop()
        TASKS.set_function(lambda: len(asyncio.all_tasks(loop)))
        probes = {"/healthz": probe_handler(self._unhealthy), "/readyz": probe_handler(self._unready)}
        async with (
            serve(self._options.probe_address, probes),
            serve(self._options.metrics_address, {"/metrics": metrics_handler()}),
            running(*(informer.run() for informer in self._informers.values())),
        ):
            if await self._unless_stopped(self._stand_by()):
                await self._lead()
        if self._elector:
            await self._elector.release()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._events.flush(), FLUSH_SECONDS)

    async def _stand_by(self) -> None:
        await preflight.require_kinds(self.client, (informer.resource for informer in self._required))
        if self._elector:
            await self._elector.look()
        async with running(self._fill_caches()) as (filling,):
            if self.dry_run:
                # Asking for our rights takes a POST, and a refused list tells as much.
                await together(informer.sync() for informer in self._required)
            else:
                await preflight.require_rights(self.client, self._rights)
            await filling
        if self._elector:
            self.client.before_write = self._elector.check
            await self._elector.acquire()

    async def _lead(self) -> None:
        if self._elector is None:
            await self._work()
            return
        async with running(self._elector.keep()):
            if self._elector.had_no_rival or await self._unless_stopped(self._catch_up()):
                await self._work()

    async def _work(self) -> None:
        async with (
            running(self._events.run(), *(service() for service in self._services)),
            running(*(controller.run() for controller in self._controllers)) as workers,
        ):
            await self._stopping.wait()
            for controller in self._controllers:
                controller.queue.close()
            if workers:
                await asyncio.wait(workers, timeout=DRAIN_SECONDS)

    async def _unless_stopped(self, step: Coroutine[Any, Any, None]) -> bool:
        """Runs `step`, which `stop` cancels. Returns whether to go on."""
        async with running(step, self._stopping.wait()) as either:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return not self._stopping.is_set()

    async def _fill_caches(self) -> None:
        try:
            async with asyncio.timeout(SYNC_SECONDS):
                await asyncio.gather(*(informer.fill() for informer in self._required))
        except TimeoutError as error:
            raise StartupError(f"no list in {SYNC_SECONDS} s of {'; '.join(self._unready())}") from error
        log.info("Caches are filled")

    async def _catch_up(self) -> None:
        """The last leader's final writes may not have reached our watches yet."""
        await asyncio.gather(*(informer.catch_up() for informer in self._informers.values()))

    def _elect_by(self, lease: Key) -> None:
        self._elector = Elector(self._lease_client, lease, self._options.lease_timing)
        self._rights += [Right(verb, LEASES, lease.namespace) for verb in ("get", "create", "update")]

    def _need(self, resource: Resource, needs: Iterable[str]) -> None:
        for verb, _, subresource in (need.partition(" ") for need in needs):
            namespaces: Sequence[str | None] = self._options.namespaces or [None]
            self._rights += [Right(verb, resource, namespace, subresource) for namespace in namespaces]

    def _unhealthy(self) -> list[str]:
        """Only what a restart would mend. An outage of the API server is not that."""
        return [f"a {controller.name} pass is stuck" for controller in self._controllers if controller.stuck]

    def _unready(self) -> list[str]:
        if self._stopping.is_set():
            return ["stopping"]
        behind = [informer for informer in self._required if informer.error or not informer.synced]
        return [f"{informer.resource}: {informer.error or 'not listed yet'}" for informer in behind]
