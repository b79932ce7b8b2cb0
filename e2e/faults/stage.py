"""What all runs share: one real control plane, and the mirror of it."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from itertools import count
from typing import Self

from e2e.bench.simulated.watching import until
from e2e.faults.mirror import Mirror
from e2e.faults.nodes import NODE
from e2e.sandbox.control_plane import ControlPlane
from e2e.sandbox.deployment import OPERATOR_NAME, OPERATOR_NAMESPACE
from e2e.sandbox.images import CHECKOUT
from raycontroller.insight.kinds import RAY_KINDS
from raycontroller.kube import resources
from raycontroller.kube.client import Client
from raycontroller.kube.credentials import Credentials
from raycontroller.kube.errors import AlreadyExists, KubeError
from raycontroller.kube.objects import Key, resource_version
from raycontroller.kube.resources import Resource
from raycontroller.runtime.background import running
from tests.integration.reconcilers.world import World, definition_of

BEAT = 0.1

_CHILDREN = (
    resources.INGRESSES,
    resources.JOBS,
    resources.POD_DISRUPTION_BUDGETS,
    resources.PODS,
    resources.ROLE_BINDINGS,
    resources.ROLES,
    resources.SECRETS,
    resources.SERVICE_ACCOUNTS,
    resources.SERVICES,
)
# The others would only take time, or evict the Pods of a node that never reports.
_CONTROLLERS = ("endpointslice", "garbage-collector", "job", "serviceaccount")


class Stage:
    def __init__(self, plane: ControlPlane, more_kinds: Iterable[Resource]) -> None:
        self.plane = plane
        self.admin = Client(Credentials(plane.kubeconfig))
        self.as_operator = Client(
            Credentials(plane.service_account_kubeconfig(OPERATOR_NAMESPACE, OPERATOR_NAME))
        )
        """It has the roles that we ship."""
        self.mirror = Mirror(self.admin, [*RAY_KINDS.values(), *_CHILDREN, *more_kinds])
        self.is_down = False
        self.beats = 0
        """The runs' clock, which slows down with the machine.

        A beat lasts BEAT seconds, and then until a write has come back in a watch.
        """
        self._serials = count(1)

    @classmethod
    @asynccontextmanager
    async def set_up(cls, more_kinds: set[Resource]) -> AsyncIterator[Self]:
        """`more_kinds` are other systems'."""
        # All operators share one account, and would queue behind each other.
        with ControlPlane(apiserver_flags=["--enable-priority-and-fairness=false"]) as plane:
            _install(plane, more_kinds)
            stage = cls(plane, more_kinds)
            async with (
                aclosing(stage.admin),
                aclosing(stage.as_operator),
                running(stage.mirror.run(), stage._keep_time()),
            ):
                await stage.admin.create(Resource("v1", "Node", "nodes"), {"metadata": {"name": NODE}})
                await asyncio.wait_for(until(lambda: not stage.mirror.unlisted), 300)
                # Only now, so that the garbage collector knows every kind from its start.
                controllers = ",".join(f"{each}-controller" for each in _CONTROLLERS)
                await asyncio.to_thread(plane.start_controller_manager, f"--controllers={controllers}")
                yield stage

    def next_world(self) -> World:
        return World(self.admin, f"run-{next(self._serials)}")

    async def create_namespace(self, world: World) -> None:
        await self.admin.create(resources.NAMESPACES, {"metadata": {"name": world.namespace}})
        with suppress(AlreadyExists):
            await world.create(resources.SERVICE_ACCOUNTS, {"metadata": {"name": "default"}})

    async def _keep_time(self) -> None:
        for beat in count():
            await asyncio.sleep(BEAT)
            with suppress(KubeError):
                await self._echo(str(beat))
                self.beats += 1

    async def _echo(self, text: str) -> None:
        patch = {"metadata": {"annotations": {"echo": text}}}
        written = await self.admin.patch(resources.SERVICE_ACCOUNTS, Key("default", "default"), patch)
        await until(lambda: self.mirror.revision >= resource_version(written))


class Outage:
    """One restart of the API server, for a batch of runs. It comes once each is at its write, or over."""

    def __init__(self, stage: Stage) -> None:
        self.awaited: set[object] = set()
        self._stage, self._over = stage, asyncio.Event()

    async def run(self) -> None:
        await until(lambda: not self.awaited)
        self._stage.is_down = True
        await asyncio.to_thread(self._stage.plane.restart_apiserver)
        self._stage.is_down = False
        self._over.set()

    async def join(self, run: object) -> None:
        self.awaited.discard(run)
        await self._over.wait()


def _install(plane: ControlPlane, more_kinds: Iterable[Resource]) -> None:
    # Validating would have the server build its OpenAPI documents, which takes seconds.
    create = partial(plane.kubectl, "create", "--validate=false")
    create("-k", CHECKOUT / "config" / "default")
    for kind in more_kinds:
        create("-f", "-", input=json.dumps(definition_of(kind)))
    # Each run has its Lease in its own namespace.
    plane.kubectl("create", "clusterrole", "leases", "--verb=get,create,update", "--resource=leases")
    account = f"--serviceaccount={OPERATOR_NAMESPACE}:{OPERATOR_NAME}"
    plane.kubectl("create", "clusterrolebinding", "leases", "--clusterrole=leases", account)
