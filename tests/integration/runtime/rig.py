"""Managers that run in the test's own event loop, and a network between them and the API server."""

import asyncio
import inspect
import socket
from contextlib import suppress

import aiohttp
import yaml
from yarl import URL

from raycontroller.kube.client import Scope
from raycontroller.kube.objects import Object
from raycontroller.kube.resources import CONFIG_MAPS
from raycontroller.kube.selectors import Selector
from raycontroller.runtime.reconcile import Result
from raycontroller.runtime.watches import itself

OURS = Selector("test")


def config_map(namespace, name, **fields):
    return {"metadata": {"namespace": namespace, "name": name, "labels": {"test": "yes"}}, **fields}


def names(collection):
    return sorted(each.name for each in collection.store)


async def listed(client, resource, namespace, selector=None):
    pages = client.pages(Scope(resource, namespace, selector))
    return [item async for page in pages for item in page["items"]]


async def eventually(condition):
    async with asyncio.timeout(40):
        while True:
            found = condition()
            if found := (await found if inspect.isawaitable(found) else found):
                return found
            await asyncio.sleep(0.05)


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return holder.getsockname()


async def http_get(address, path):
    """The status and text, or 0 while nothing listens."""
    with suppress(aiohttp.ClientConnectionError):
        async with aiohttp.request("GET", f"http://{address[0]}:{address[1]}{path}") as response:
            return response.status, await response.text()
    return 0, ""


async def answers(address, path, status):
    """Waits for that status, and returns the text."""

    async def attempt():
        found = await http_get(address, path)
        return found[0] == status and found

    return (await eventually(attempt))[1]


class Replica:
    """A manager with one controller of ConfigMaps, which notes what each pass saw and then calls `work`."""

    def __init__(self, manager, work=None):
        self.manager, self.work = manager, work
        self.maps = manager.collection(CONFIG_MAPS, Object, OURS)
        self.events = manager.recorder(CONFIG_MAPS)
        self.passes = []
        manager.add_controller("ConfigMap", self._reconcile, watches=[itself(self.maps)], workers=2)

    async def _reconcile(self, key):
        self.passes.append(names(self.maps))
        if self.work:
            await self.work(self, key)
        return Result()

    async def stop(self):
        self.manager.stop()
        await self.task


class Proxy:
    """Passes TCP through to the API server, until it is told otherwise."""

    def __init__(self, kubeconfig, path):
        self._config = yaml.safe_load(kubeconfig.read_text())
        self._target = URL(self._config["clusters"][0]["cluster"]["server"])
        self.kubeconfig = path
        self._port = 0
        self._links = {}

    async def open(self):
        self._server = await asyncio.start_server(self._link, "127.0.0.1", self._port)
        self._port = self._server.sockets[0].getsockname()[1]
        self._config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self._port}"
        self.kubeconfig.write_text(yaml.safe_dump(self._config))

    def close(self):
        """Breaks every connection, and refuses new ones."""
        self._server.close()
        for writer in self._links:
            writer.transport.abort()

    def stall_watches(self):
        """Holds back what the server sends on each open connection, until the client next speaks on it."""
        for flowing in self._links.values():
            flowing.clear()

    async def _link(self, from_client, to_client):
        async def pipe(reader, writer):
            with suppress(OSError):
                while data := await reader.read(65536):
                    if reader is from_client:
                        flowing.set()
                    await flowing.wait()
                    writer.write(data)
            flowing.set()
            writer.close()

        flowing = self._links[to_client] = asyncio.Event()
        from_server, to_server = await asyncio.open_connection(self._target.host, self._target.port)
        await asyncio.gather(pipe(from_client, to_server), pipe(from_server, to_client))
