"""What the reconciler keeps for each cluster between passes. All of it can be lost without harm."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from raycontroller.api.validation import InvalidSpec
from raycontroller.kube.objects import Key
from raycontroller.kube.rehearsal import Memo
from raycontroller.manifests.cluster import Cluster
from raycontroller.reconcilers.objects import RayObject, Secret
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.children import Wanted, wanted_children
from raycontroller.reconcilers.raycluster.history import History
from raycontroller.runtime.watches import intent_changed
from raycontroller.settings import Settings


@dataclass(slots=True)
class Notes:
    resource: RayObject
    """As it was when `blueprint` and `children` were made from it."""
    blueprint: Blueprint | InvalidSpec
    children: Wanted
    history: History = field(default_factory=History)
    secret: Secret | None = None
    secret_name: str = ""
    """The name under which that was last found or asked for."""
    report_at: datetime | None = None
    """When a status that shows only progress is due."""


class Memory:
    def __init__(self, settings: Settings, *, as_route: bool) -> None:
        self._settings, self._as_route = settings, as_route
        self._notes: Memo[Notes] = Memo()

    def recall(self, resource: RayObject) -> Notes:
        notes = self._notes.get(resource.key)
        if notes is None or notes.resource.meta.uid != resource.meta.uid:
            notes = self._notes[resource.key] = Notes(resource, *self._derive(resource))
        elif intent_changed(notes.resource, resource):
            # A copy, since the caller may be another cluster's pass while this one's is under way.
            blueprint, children = self._derive(resource)
            notes = self._notes[resource.key] = replace(notes, blueprint=blueprint, children=children)
        notes.resource = resource
        return notes

    def forget(self, key: Key) -> None:
        self._notes.forget(key)

    def read_leniently(self, resource: RayObject) -> Cluster | None:
        """A cluster that broke a rule after it started still has state in Redis."""
        blueprint = self.recall(resource).blueprint
        if isinstance(blueprint, Blueprint):
            return blueprint.cluster
        return Cluster.salvage(resource.meta, resource.spec, self._settings)

    def _derive(self, resource: RayObject) -> tuple[Blueprint | InvalidSpec, Wanted]:
        try:
            blueprint = Blueprint.of(resource, self._settings)
            return blueprint, wanted_children(blueprint.cluster, as_route=self._as_route)
        except InvalidSpec as invalid:
            return invalid.with_traceback(None), {}
