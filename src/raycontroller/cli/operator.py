"""Wires the reconcilers into a manager, and runs it as this process."""

import asyncio
import signal
import socket
from contextlib import AbstractAsyncContextManager, nullcontext

import structlog

from raycontroller import __version__
from raycontroller.api.gates import Gate
from raycontroller.api.labels import LEASE_NAME
from raycontroller.cli import event_loop
from raycontroller.kube.connection import Limits
from raycontroller.kube.credentials import Credentials
from raycontroller.kube.errors import KubeError
from raycontroller.kube.objects import Key
from raycontroller.reconcilers import raycluster, raycronjob, rayjob, rayservice
from raycontroller.reconcilers.surroundings import find_surroundings
from raycontroller.runtime.election import LeaseLost
from raycontroller.runtime.manager import Manager, Options
from raycontroller.runtime.preflight import MissingKinds, MissingRights, StartupError, require_version
from raycontroller.settings import Settings
lazy from raycontroller.webhooks.server import serving

log = structlog.get_logger(logger_name="setup")

_ADVICE: dict[type[Exception], str] = {
    MissingKinds: "install the CRDs with `raycontroller crds | kubectl apply -f -`",
    MissingRights: "grant the roles in config/rbac, or narrow --watch-namespace",
    LeaseLost: "exiting, so that only the new leader writes",
}


def run(settings: Settings) -> int:
    """Returns the exit code."""
    try:
        event_loop.run(_operate(settings))
    except (StartupError, LeaseLost, KubeError) as error:
        log.error("; ".join(filter(None, (str(error), _ADVICE.get(type(error))))))
        return 1
    return 0


def register(manager: Manager, settings: Settings) -> None:
    raycluster.register(manager, settings)
    rayjob.register(manager, settings)
    raycronjob.register(manager, settings)
    rayservice.register(manager, settings)


async def _operate(settings: Settings) -> None:
    if settings.dry_run:
        log.info("Dry run: nothing is written, and no webhook is served")
        # The operator in charge judges edits, and exports these series: ours would double every sum.
        settings = settings.model_copy(update={"enable_webhooks": False, "enable_metrics": False})
    options = Options(
        namespaces=settings.watch_namespaces,
        limits=Limits(qps=settings.qps, burst=settings.burst),
        lease_name=LEASE_NAME if settings.enable_leader_election else None,
        lease_namespace=settings.leader_election_namespace,
        metrics_address=settings.metrics_addr,
        probe_address=settings.probe_addr,
        dry_run=settings.dry_run,
    )
    credentials = Credentials(settings.kubeconfig)
    async with Manager.connect(credentials, options) as manager, _webhooks(settings):
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, manager.stop)
        if Gate.SIDECAR_SUBMITTER_RESTART in settings.gates:
            await require_version(manager.client, (1, 35), f"the gate {Gate.SIDECAR_SUBMITTER_RESTART}")
        if Gate.RAY_CLUSTER_NETWORK_POLICY in settings.gates:
            own_pod = Key((await credentials.current()).namespace, socket.gethostname())
            found = await find_surroundings(manager, own_pod)
            settings = settings.model_copy(update={"surroundings": found})
        register(manager, settings)
        log.info("Starting", version=__version__, namespaces=settings.watch_namespaces or "all")
        await manager.run()


def _webhooks(settings: Settings) -> AbstractAsyncContextManager[None]:
    if not settings.enable_webhooks:
        return nullcontext()

    return serving(settings)
