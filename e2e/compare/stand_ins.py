"""Just enough of nodes, Ray, a gateway and cert-manager for each resource to get all its children."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from e2e.bench.simulated.approvals import CONDITIONS, approving_status
from e2e.bench.simulated.enclosure import replace_hosts
from e2e.bench.simulated.nodes import Nodes
from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.client import Client, Scope
from raycontroller.kube.errors import AlreadyExists
from raycontroller.kube.objects import Key, Manifest, Meta, key_of
from raycontroller.kube.resources import CERTIFICATES, SECRETS
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.ports import serve_port
from raycontroller.runtime.background import running
from raycontroller.settings import Settings
from tests.fake_ray.dashboard import FakeDashboard
from tests.fake_ray.serve import FakeServe


class _AnyServe(FakeServe):
    """Runs whatever config it gets, on the head alone."""

    def details(self) -> Manifest:
        # The head may be kept out of the serve Service, and there is no other proxy to wait for.
        return super().details() | {"proxy_location": "Disabled"}

    def _deployment(self, config: Manifest) -> Manifest:
        return super()._deployment({})


@asynccontextmanager
async def ready_pods(client: Client, scratch: Path) -> AsyncIterator[None]:
    """Needs a mount namespace of its own, in which it replaces /etc/hosts."""
    hosts = replace_hosts(scratch)

    async def start_head(pod: Manifest, address: str) -> None:
        key = Key(pod["metadata"]["namespace"], pod["metadata"]["labels"][labels.CLUSTER])
        stored = await client.find(RAY_CLUSTERS, key)
        cluster = stored and Cluster.salvage(Meta.of(stored), stored["spec"], Settings())
        if not cluster:
            return
        serve = _AnyServe(address)
        # A Ray from before tokens answers an operator that sends one, and one that does not.
        dashboard = FakeDashboard(serve, has_auth_route=False, ip=address, port=cluster.dashboard_target_port)
        await servers.enter_async_context(dashboard)
        await servers.enter_async_context(serve.node(address, serve_port(cluster.head)))
        with hosts.open("a") as file:
            file.write(f"{address} {cluster.fqdn}\n")

    nodes = Nodes(client)
    nodes.start_head = start_head
    async with AsyncExitStack() as servers, running(nodes.run()):
        yield


async def approve_foreign_objects(client: Client) -> None:
    for kind in CONDITIONS:
        for each in [item async for page in client.pages(Scope(kind)) for item in page["items"]]:
            status = approving_status(kind, each)
            if each.get("status") == status:
                continue
            if kind == CERTIFICATES:
                await _issue(client, each)
            await client.patch(kind, key_of(each), {"status": status}, "status")


async def _issue(client: Client, certificate: Manifest) -> None:
    metadata = {"name": certificate["spec"]["secretName"], "namespace": certificate["metadata"]["namespace"]}
    files = dict.fromkeys(("ca.crt", "tls.crt", "tls.key"), "no Pod reads it")
    secret = {"metadata": metadata, "type": "kubernetes.io/tls", "stringData": files}
    try:
        await client.create(SECRETS, secret)
    except AlreadyExists:
        await client.patch(SECRETS, key_of(secret), {"stringData": files})
