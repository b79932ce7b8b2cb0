"""Keeps the objects that a gang scheduler needs, for the RayCluster and the RayJob controller alike."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from raycontroller.api import labels
from raycontroller.api.validation import InvalidSpec
from raycontroller.kube.objects import Key, Manifest, owner_reference
from raycontroller.kube.resources import Resource
from raycontroller.manifests.scheduling.gang import Gang
from raycontroller.manifests.scheduling.scheduler import Scheduler
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.runtime.children import Child, Children
from raycontroller.runtime.failures import Failure, attempt
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.watches import intent_changed, owned


class Gangs:
    def __init__(self, manager: Manager, scheduler: Scheduler, owners: Resource) -> None:
        self.scheduler, self._owners = scheduler, owners
        self._kinds = {
            # No selector: KubeRay's objects have no label, and would hold their quota unseen.
            resource: Children(
                manager.collection(resource, Child, needs=None),
                manager.recorder(owners),
                updates=not scheduler.immutable,
                inherited=partial(_is_named, name),
            )
            for resource, name in scheduler.names.items()
        }
        self.watches = [
            owned(kind.collection, by=owners, when=intent_changed) for kind in self._kinds.values()
        ]

    async def provide(self, owner: RayObject, gang: Gang, pods: Sequence[Pod]) -> bool:
        """Whether Pods may be created now. If not, a watch brings the next pass. Raises Failure."""
        if not self._kinds:
            return True
        outsiders = Counter(
            pod.meta.labels.get(labels.GROUP, "")
            for pod in pods
            if not (self.scheduler.has_joined(pod.meta) or pod.deleting)
        )
        try:
            wanted = self.scheduler.objects(replace(gang, outsiders=outsiders))
        except InvalidSpec as invalid:
            raise Failure(invalid.reason, "Validate", str(invalid)) from invalid
        if not wanted or await self._must_start_over(owner, wanted):
            await self.release(owner)
            return not wanted
        for resource, kind in self._kinds.items():
            await self._take_control(resource, owner)
            await kind.sync(owner, [wanted[resource]])
        return True

    def exists(self, owner: RayObject) -> bool:
        """Whether Pods have something to join, even if it could not be brought up to date."""
        return all((live := self._own(resource, owner)) and not live.deleting for resource in self._kinds)

    async def release(self, owner: RayObject) -> None:
        """Deletes the objects, each before the one that it refers to. Raises Failure."""
        for resource, kind in reversed(self._kinds.items()):
            await self._take_control(resource, owner)
            await kind.sync(owner, [])
            if leaving := self._own(resource, owner):
                if self.scheduler.protection:
                    with attempt("Delete", resource.kind, leaving.name):
                        await kind.collection.set_finalizer(leaving, self.scheduler.protection, present=False)
                return

    async def _must_start_over(self, owner: RayObject, wanted: Mapping[Resource, Manifest]) -> bool:
        for resource, kind in self._kinds.items():
            # A kind that is not served gives a bare 404, so this names it in full.
            with attempt("Create", resource.kind, f"{self._key(resource, owner).name} ({resource})"):
                await kind.collection.sync()
            live = self._own(resource, owner)
            if live and live.deleting:
                return True
            if live and self.scheduler.immutable and self.scheduler.is_stale(live.manifest, wanted[resource]):
                return True
        return False

    async def _take_control(self, resource: Resource, owner: RayObject) -> None:
        """KubeRay makes a cluster the owner of its scheduler-plugins PodGroup, but not the controller."""
        live = self._live(resource, owner)
        if live is None or live.meta.owner:
            return
        manifest = live.manifest
        references = manifest["metadata"].get("ownerReferences", [])
        others = [each for each in references if each["uid"] != owner.meta.uid]
        if others != references:
            manifest["metadata"]["ownerReferences"] = [*others, owner_reference(self._owners, owner.meta)]
            with attempt("Update", resource.kind, live.name):
                await self._kinds[resource].collection.replace(manifest)

    def _key(self, resource: Resource, owner: RayObject) -> Key:
        return Key(owner.meta.namespace, self.scheduler.names[resource].format(owner.name))

    def _live(self, resource: Resource, owner: RayObject) -> Child | None:
        return self._kinds[resource].collection.get(self._key(resource, owner))

    def _own(self, resource: Resource, owner: RayObject) -> Child | None:
        live = self._live(resource, owner)
        return live if live and owner.controls(live) else None


def _is_named(name: str, child: Child) -> bool:
    """A scheduler gives our resources objects of its own too, under other names."""
    return child.meta.owner is not None and child.name == name.format(child.meta.owner.name)
