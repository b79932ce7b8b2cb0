"""Plays the kubelet and Ray for every Pod of a namespace, so that a test only steers.

It also keeps the EndpointSlices, since Kubernetes' own controller refuses loopback addresses.
"""

import asyncio
from collections import defaultdict
from contextlib import AsyncExitStack, suppress

from raycontroller.api import labels
from raycontroller.informers.collection import Collection
from raycontroller.kube.errors import KubeError
from raycontroller.kube.objects import owner_reference
from raycontroller.kube.resources import ENDPOINT_SLICES, PODS, SERVICES
from raycontroller.kube.selectors import Selector
from raycontroller.runtime.background import running
from raycontroller.runtime.children import Child
from raycontroller.runtime.conditions import is_true
from tests.fake_ray.dashboard import FakeDashboard
from tests.fake_ray.serve import FakeServe

# Not Ray's own, on which some program of this machine may listen for all addresses.
SERVE_PORT, METRICS_PORT = 18000, 18080


class Ray:
    """One cluster's head."""

    def __init__(self):
        self.serve = FakeServe()
        self.dashboard = FakeDashboard(self.serve)
        self.serve.host = self.dashboard.ip


class Fleet:
    def __init__(self, world):
        self._world = world
        self.prepare = lambda ray: None
        """Called with each new cluster's Ray, before anyone can ask it."""
        self.rays = {}
        self._starts = True
        self._slices = defaultdict(lambda: None)
        self._changed = asyncio.Event()
        self._servers = AsyncExitStack()
        scope = {"namespaces": [world.namespace]}
        self._pods = Collection(world.client, PODS, Child, **scope)
        self._services = Collection(world.client, SERVICES, Child, Selector(labels.SERVE), **scope)

    def start_pods(self, on):
        self._starts = on
        self._changed.set()

    async def run(self):
        async with self._servers, running(self._pods.run(), self._services.run()):
            for collection in (self._pods, self._services):
                collection.store.subscribe(lambda change: self._changed.set())
                await collection.fill()
            while await self._changed.wait():
                self._changed.clear()
                for step, collection in ((self._start, self._pods), (self._list_endpoints, self._services)):
                    for each in list(collection.store):
                        with suppress(KubeError):  # It is gone already.
                            await step(each)

    async def _start(self, pod):
        manifest, role = pod.manifest, pod.meta.labels.get(labels.NODE_TYPE)
        if not self._starts or manifest["status"].get("podIP") or role != labels.HEAD:
            return
        cluster = pod.meta.labels[labels.CLUSTER]
        if cluster not in self.rays:
            ray = self.rays[cluster] = Ray()
            self.prepare(ray)
            await self._servers.enter_async_context(ray.dashboard)
            await self._servers.enter_async_context(
                ray.serve.node(ray.dashboard.ip, SERVE_PORT, METRICS_PORT)
            )
        await self._world.start(manifest, ip=self.rays[cluster].dashboard.ip)

    async def _list_endpoints(self, service):
        selector = service.manifest["spec"]["selector"]
        chosen = [pod for pod in self._pods.store if selector.items() <= pod.meta.labels.items()]
        endpoints = [
            {
                "addresses": [f"192.0.2.{index + 1}"],
                "conditions": {"ready": is_true(pod.manifest["status"], "Ready")},
                "targetRef": {"kind": "Pod", "name": pod.name, "uid": pod.meta.uid},
            }
            for index, pod in enumerate(chosen)
        ]
        name, last = service.meta.uid, self._slices[service.meta.uid]
        if last is None:
            metadata = {
                "name": name,
                "labels": {**service.meta.labels, labels.SERVICE_NAME: service.name},
                "ownerReferences": [owner_reference(SERVICES, service.meta)],
            }
            body = {"metadata": metadata, "addressType": "IPv4", "endpoints": endpoints}
            await self._world.create(ENDPOINT_SLICES, body)
        elif last != endpoints:
            await self._world.patch(ENDPOINT_SLICES, name, {"endpoints": endpoints})
        self._slices[name] = endpoints
