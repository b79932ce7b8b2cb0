import asyncio
from contextlib import AsyncExitStack, aclosing

import pytest

from raycontroller.informers.collection import Collection
from raycontroller.kube.client import Client
from raycontroller.kube.credentials import Credentials
from raycontroller.kube.objects import Object
from raycontroller.kube.resources import CONFIG_MAPS
from raycontroller.runtime.manager import Manager, Options
from tests.integration.runtime.rig import OURS, Proxy, Replica


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def spawn(stack):
    """Starts a task that ends with the test."""

    async def cancel(task):
        task.cancel()
        await asyncio.wait([task])

    def spawn(coroutine):
        stack.push_async_callback(cancel, task := asyncio.create_task(coroutine))
        return task

    return spawn


@pytest.fixture
def connect(stack):
    return lambda kubeconfig: stack.enter_async_context(aclosing(Client(Credentials(kubeconfig))))


@pytest.fixture
async def admin(connect, control_plane):
    return await connect(control_plane.kubeconfig)


@pytest.fixture
async def proxy(stack, control_plane, tmp_path):
    proxy = Proxy(control_plane.kubeconfig, tmp_path / "proxy.kubeconfig")
    await proxy.open()
    stack.callback(proxy.close)
    return proxy


@pytest.fixture
def watch(spawn, namespace):
    """Gives a filled collection of the test's namespace."""

    async def watch(client, resource=CONFIG_MAPS, model=Object):
        collection = Collection(client, resource, model, OURS, [namespace])
        spawn(collection.run())
        await collection.fill()
        return collection

    return watch


@pytest.fixture
def start(stack, spawn, control_plane, namespace):
    """Runs a Replica. `prepare` may add to its manager first."""

    async def start(work=None, *, kubeconfig=control_plane.kubeconfig, prepare=lambda _: None, **options):
        defaults = {"namespaces": [namespace], "lease_name": "leader", "lease_namespace": namespace}
        connecting = Manager.connect(Credentials(kubeconfig), Options(**defaults | options))
        replica = Replica(await stack.enter_async_context(connecting), work)
        replica.prepared = prepare(replica.manager)
        replica.task = spawn(replica.manager.run())
        return replica

    return start


@pytest.fixture
def account(control_plane, namespace):
    """Gives the kubeconfig of an account that may do anything with these resources, and nothing else."""

    def account(*resources):
        kubectl, name = control_plane.kubectl, "default"
        kubectl("create", "role", name, "-n", namespace, "--verb=*", f"--resource={','.join(resources)}")
        kubectl(
            "create",
            "rolebinding",
            name,
            "-n",
            namespace,
            "--role",
            name,
            f"--serviceaccount={namespace}:{name}",
        )
        return control_plane.service_account_kubeconfig(namespace, name)

    return account
