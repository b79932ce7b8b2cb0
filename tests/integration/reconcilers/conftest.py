import asyncio
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from prometheus_client import REGISTRY

from raycontroller.cli.operator import register
from raycontroller.kube.client import Client
from raycontroller.kube.credentials import Credentials
from raycontroller.reconcilers.raycluster import reporter
from raycontroller.runtime.manager import Manager, Options
from raycontroller.settings import Settings
from tests.integration.reconcilers.world import World

CONFIG = Path(__file__).parents[3] / "config"


@pytest.fixture(scope="session")
def operator_kubeconfig(control_plane):
    """The operator runs under the roles that we ship, so a right that they lack fails a test."""
    control_plane.kubectl("apply", "-k", CONFIG / "default")
    return control_plane.service_account_kubeconfig("ray-system", "kuberay-operator")


@pytest.fixture
async def world(control_plane, namespace):
    async with aclosing(Client(Credentials(control_plane.kubeconfig))) as client:
        yield World(client, namespace)


def total(metric, **labels):
    families = REGISTRY.restricted_registry([metric]).collect()
    samples = (sample for family in families for sample in family.samples)
    return sum(each.value for each in samples if labels.items() <= each.labels.items())


class Operator:
    """The real operator, in this process, for one namespace."""

    def __init__(self, kubeconfig, namespace):
        self.kubeconfig, self._namespace = kubeconfig, namespace
        self._stack = AsyncExitStack()
        self.writes = 0
        """How many it has sent, Events aside."""

    async def start(self, **settings):
        """Starts it anew."""
        await self.stop()
        await self._stack.enter_async_context(self._running(Settings(enable_metrics=False, **settings)))

    async def stop(self):
        await self._stack.aclose()

    async def settle(self):
        """Waits until it has had the time to react to all that was done so far, and has stopped writing."""
        for _ in range(100):
            before = self.writes
            await asyncio.sleep(0.3)
            if self.writes == before and not total("controller_runtime_active_workers"):
                return
        raise AssertionError("the operator keeps writing")

    @asynccontextmanager
    async def _running(self, settings):
        panics = total("controller_runtime_reconcile_panics_total")
        async with Manager.connect(Credentials(self.kubeconfig), Options([self._namespace])) as manager:
            register(manager, settings)
            running = asyncio.create_task(manager.run())
            started = asyncio.Event()
            manager.add_service(lambda: self._count_writes(manager, started))
            waiting = asyncio.create_task(started.wait())
            await asyncio.wait([running, waiting], return_when=asyncio.FIRST_COMPLETED)
            waiting.cancel()
            if running.done():
                running.result()
            try:
                yield
            finally:
                manager.stop()
                await running
        assert total("controller_runtime_reconcile_panics_total") == panics, "a pass crashed; see the log"

    async def _count_writes(self, manager, started):
        def count():
            self.writes += 0.5  # Each write is checked twice.

        manager.client.before_write = count
        started.set()
        await asyncio.Future()


@pytest.fixture
async def stopped_operator(operator_kubeconfig, namespace, monkeypatch):
    # Well within what `settle` waits.
    monkeypatch.setattr(reporter, "PROGRESS_DELAY", timedelta(seconds=0.03))
    operator = Operator(operator_kubeconfig, namespace)
    yield operator
    await operator.stop()


@pytest.fixture
async def operator(stopped_operator):
    await stopped_operator.start()
    return stopped_operator
