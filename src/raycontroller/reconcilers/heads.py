"""Finds a RayCluster's dashboard: the head Pod, its port and its token.

The address is that of a Pod which the cluster controls. It never comes from a status, so whoever can edit one
cannot make the operator send a token elsewhere.
"""

import asyncio
from contextlib import aclosing
from functools import partial
from typing import Any

from raycontroller.dashboard.client import Dashboard
from raycontroller.dashboard.polling import Pollers
from raycontroller.dashboard.transport import Direct, Head, OnlyLooking, ThroughApiServer, Transport
from raycontroller.informers.store import Change
from raycontroller.kube.objects import Key
from raycontroller.manifests.cluster import Cluster
from raycontroller.reconcilers.addresses import OwnPodsOnly, head_service
from raycontroller.reconcilers.caches import cluster_services, ray_clusters, ray_pods, token_secrets
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod, current_head
from raycontroller.reconcilers.raycluster.prerequisites import spare_secret_name
from raycontroller.reconcilers.tokens import find_token
from raycontroller.runtime.children import owner_in_namespace
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.watches import intent_changed
from raycontroller.settings import Settings


class Heads:
    def __init__(self, manager: Manager, settings: Settings) -> None:
        self._manager, self._settings = manager, settings
        self._secrets, self._services = token_secrets(manager), cluster_services(manager)
        self._clusters = ray_clusters(manager)
        self._by_owner = ray_pods(manager).store.index(_owner_of_head)
        self._read: dict[Key, tuple[RayObject, Cluster | None]] = {}
        self._clusters.store.subscribe(self._forget_deleted)
        self._transport: Transport = ThroughApiServer(manager.client)
        if not settings.use_kubernetes_proxy:
            # Not the method itself: the manager replaces it when it joins the election.
            self._transport = direct = Direct(lambda: manager.client.before_write())
            manager.add_service(partial(_close_at_the_end, direct))
        if manager.dry_run:
            self._transport = OnlyLooking(self._transport)
        self._transport = OwnPodsOnly(self._transport, ray_pods(manager).store)

    def pollers(self, *, interval: float) -> Pollers[Any]:
        """They run while this process leads. Set their `wake` once the controller exists."""
        pollers: Pollers[Any] = Pollers(self._connect, interval=interval)
        self._manager.add_service(pollers.run)
        return pollers

    def pod(self, resource: RayObject) -> Pod | None:
        """The cluster's own head Pod, in whatever state."""
        return current_head(self._by_owner[resource.meta.namespace, resource.meta.uid])

    def find(self, resource: RayObject) -> Head | None:
        """None unless the head runs, since a dead Pod's address may be another's. It need not be ready."""
        pod, cluster = self.pod(resource), self.cluster(resource)
        if not (cluster and pod and pod.state.running and pod.state.ip) or pod.state.death or pod.deleting:
            return None
        named = self._services.get(Key(resource.meta.namespace, cluster.head_service_name))
        service = (
            head_service(cluster, named.manifest) if named and self._settings.use_kubernetes_proxy else ""
        )
        return Head(pod.key, pod.meta.uid, pod.state.ip, cluster.dashboard_target_port, service)

    def cluster(self, resource: RayObject) -> Cluster | None:
        """What builders need to know of a RayCluster. One that broke a rule after it started still runs."""
        known, cluster = self._read.get(resource.key, (None, None))
        if known is None or known.meta.uid != resource.meta.uid or intent_changed(known, resource):
            cluster = Cluster.salvage(resource.meta, resource.spec, self._settings)
            # A pass may still hold a cluster that has gone, and nothing would forget that again.
            if self._clusters.get(resource.key):
                self._read[resource.key] = resource, cluster
        if cluster and cluster.generated_secret is None:
            spare = self._secrets.get(Key(resource.meta.namespace, spare_secret_name(cluster)))
            if spare and resource.controls(spare):
                return cluster.with_secret(spare.name)
        return cluster

    def _connect(self, head: Head) -> Dashboard:
        return Dashboard(
            head, self._transport, partial(find_token, self._manager.client, head, self._secrets.store)
        )

    def _forget_deleted(self, change: Change[RayObject]) -> None:
        if change.old and not change.new:
            self._read.pop(change.old.key, None)


def _owner_of_head(pod: Pod) -> tuple[str, str] | None:
    return owner_in_namespace(pod) if pod.is_head else None


async def _close_at_the_end(transport: Direct) -> None:
    async with aclosing(transport):
        await asyncio.Future()
