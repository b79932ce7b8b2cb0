"""The fastest that any operator could be: a bare client that makes only the unavoidable writes.

For each cluster those are its Secret, its Service, its Pods and one status. It handles no failure, records no
Event and checks nothing. Each kind of manifest is built once, and copied from then on.
"""

import argparse
import asyncio
from collections import defaultdict
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import orjson
import uvloop

from e2e.bench.simulated.watching import METADATA_ONLY, follow
from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.client import Client, Scope
from raycontroller.kube.credentials import Access, Credentials
from raycontroller.kube.objects import Key, Manifest, key_of
from raycontroller.kube.resources import PODS, SECRETS, SERVICES, Resource
from raycontroller.kube.selectors import Selector
from raycontroller.manifests.auth import token_secret
from raycontroller.manifests.pods import head_pod, worker_pod
from raycontroller.manifests.services import head_service
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.settings import Settings

_AT_ONCE = 64
_AT_ONCE_FOR_A_CLUSTER = 32
_STAND_INS = {"name": "any-name", "namespace": "any-namespace", "uid": "any-uid"}
"""Manifests are built with these, and each copy gets its cluster's own values in their place."""


@dataclass
class Cluster:
    metadata: Manifest = field(default_factory=dict)
    workers: dict[str, int] = field(default_factory=lambda: defaultdict(int))
    """How many Pods each group has been given."""
    pods: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    ready: set[str] = field(default_factory=set)
    reported: int | None = None
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_AT_ONCE_FOR_A_CLUSTER))


class Ceiling:
    def __init__(self, access: Access, session: aiohttp.ClientSession, tasks: asyncio.TaskGroup) -> None:
        self._access, self._session, self._tasks = access, session, tasks
        self._clusters: dict[Key, Cluster] = defaultdict(Cluster)
        self._bodies: dict[str, bytes] = {}

    def on_cluster(self, event: str, manifest: Manifest) -> None:
        cluster = self._clusters[key_of(manifest)]
        cluster.metadata, groups = manifest["metadata"], manifest["spec"]["workerGroupSpecs"]
        if not self._bodies.keys() >= {group["groupName"] for group in groups}:
            self._build(manifest)
        if event == "ADDED":
            for resource in (SECRETS, SERVICES, PODS):
                self._start(self._create(cluster, resource, resource.kind))
        for group in groups:
            name, wanted = group["groupName"], group["replicas"] * group["numOfHosts"]
            for _ in range(cluster.workers[name], wanted):
                self._start(self._create(cluster, PODS, name))
            for _ in range(wanted, cluster.workers[name]):
                path = PODS.path(cluster.metadata["namespace"], cluster.pods[name].pop())
                self._start(self._send(cluster, "DELETE", path, b"{}"))
            cluster.workers[name] = wanted

    def on_pod(self, event: str, pod: Manifest) -> None:
        (namespace, name), given = key_of(pod), pod["metadata"]["labels"]
        cluster = self._clusters[key := Key(namespace, given[labels.CLUSTER])]
        if event == "ADDED":
            cluster.pods[given[labels.GROUP]].append(name)
        elif event == "DELETED":
            cluster.ready.discard(name)
        elif pod["status"]["phase"] == "Running":
            cluster.ready.add(name)
        workers = len(cluster.ready) - 1
        if workers == sum(cluster.workers.values()) and workers != cluster.reported:
            cluster.reported = workers
            body = orjson.dumps({"status": {"state": "ready", "readyWorkerReplicas": workers}})
            self._start(self._send(cluster, "PATCH", RAY_CLUSTERS.path(*key, "status"), body))

    def _build(self, manifest: Manifest) -> None:
        resource = RayObject.decode({**manifest, "metadata": manifest["metadata"] | _STAND_INS})
        cluster = Blueprint.of(resource, Settings()).cluster
        built = {
            "Secret": token_secret(cluster, None),
            "Service": head_service(cluster),
            "Pod": head_pod(cluster),
        }
        built |= {group.group_name: worker_pod(cluster, group) for group in cluster.spec.worker_group_specs}
        self._bodies |= {name: orjson.dumps(each) for name, each in built.items()}

    async def _create(self, cluster: Cluster, resource: Resource, what: str) -> None:
        body = self._bodies[what]
        for name in ("namespace", "name", "uid"):
            body = body.replace(_STAND_INS[name].encode(), cluster.metadata[name].encode())
        await self._send(cluster, "POST", resource.path(cluster.metadata["namespace"]), body)

    async def _send(self, cluster: Cluster, method: str, path: str, body: bytes) -> None:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind, "Accept": METADATA_ONLY, "Authorization": self._access.authorization}
        async with (
            cluster.slots,
            self._session.request(method, self._access.server + path, data=body, headers=headers) as reply,
        ):
            answer = await reply.read()
            assert reply.ok, answer

    def _start(self, write: Coroutine[Any, Any, None]) -> None:
        self._tasks.create_task(write)


async def main(kubeconfig: str) -> None:
    credentials = Credentials(kubeconfig)
    access, client = await credentials.current(), Client(credentials)
    connector = aiohttp.TCPConnector(limit=_AT_ONCE, ssl=access.tls)
    patient = aiohttp.ClientTimeout()
    async with (
        aiohttp.ClientSession(connector=connector, timeout=patient) as session,
        asyncio.TaskGroup() as tasks,
    ):
        ceiling = Ceiling(access, session, tasks)
        tasks.create_task(follow(client, Scope(RAY_CLUSTERS), ceiling.on_cluster))
        tasks.create_task(follow(client, Scope(PODS, selector=Selector(labels.CLUSTER)), ceiling.on_pod))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kubeconfig", required=True)
    uvloop.run(main(parser.parse_known_args()[0].kubeconfig))
