"""Gathers what the caches and the pollers know of a RayService, with no request."""

from dataclasses import dataclass
from datetime import UTC, datetime

from raycontroller.api.validation import InvalidSpec
from raycontroller.kube.objects import Key
from raycontroller.kube.rehearsal import Memo
from raycontroller.reconcilers.caches import ray_clusters, ray_pods
from raycontroller.reconcilers.heads import Heads
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.reconcilers.rayservice.ray_link import RayLink
from raycontroller.reconcilers.rayservice.roles import Roles
from raycontroller.reconcilers.rayservice.traffic import Traffic
from raycontroller.runtime.children import owner_in_namespace
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.watches import intent_changed
from raycontroller.settings import Settings


@dataclass(slots=True)
class Notes:
    """What is kept between passes. All of it can be lost without harm."""

    resource: RayObject
    """As the pass last read or wrote it. `blueprint` is made from its spec."""
    blueprint: Blueprint | InvalidSpec
    stepped_at: datetime | None = None


class Observer:
    def __init__(self, manager: Manager, settings: Settings, traffic: Traffic) -> None:
        self.heads = Heads(manager, settings)
        self.link = RayLink(self.heads)
        self._settings, self._traffic = settings, traffic
        self._clusters = ray_clusters(manager)
        self._clusters_of = self._clusters.store.index(owner_in_namespace)
        self._pods_of = ray_pods(manager).store.index(owner_in_namespace)
        self._notes: Memo[Notes] = Memo()

    def recall(self, resource: RayObject) -> Notes:
        notes = self._notes.get(resource.key)
        if notes is None or notes.resource.meta.uid != resource.meta.uid:
            notes = self._notes[resource.key] = Notes(resource, self._derive(resource))
        elif intent_changed(notes.resource, resource):
            notes.blueprint = self._derive(resource)
        notes.resource = resource
        return notes

    def forget(self, key: Key) -> None:
        self._notes.forget(key)
        self.link.retain(key)

    def observe(self, notes: Notes) -> Observed:
        resource, roles = notes.resource, Roles.of(notes.resource.status)
        members = {
            cluster.name: self._member(resource, cluster, asked=cluster.name in (roles.active, roles.pending))
            for cluster in self._clusters_of[resource.meta.namespace, resource.meta.uid]
        }
        routing = self._traffic.observe(resource, members.values())
        is_taken = self._clusters.get(Key(resource.meta.namespace, roles.pending)) is not None
        return Observed(resource, members, datetime.now(UTC), routing, notes.stepped_at, is_taken)

    def _member(self, service: RayObject, cluster: RayObject, *, asked: bool) -> Member:
        poller = self.link.serve_poller(service.key, cluster) if asked and not cluster.deleting else None
        pods = self._pods_of[cluster.meta.namespace, cluster.meta.uid]
        answer = poller.answer if poller else None
        return Member(cluster, self.heads.cluster(cluster), pods, poller is not None, answer)

    def _derive(self, resource: RayObject) -> Blueprint | InvalidSpec:
        try:
            return Blueprint.of(resource, self._settings)
        except InvalidSpec as invalid:
            return invalid.with_traceback(None)
