"""Writes a service's RayClusters, and the label of their heads."""

from collections.abc import Mapping
from contextlib import suppress

from raycontroller.api import labels
from raycontroller.api.validation.cluster import is_well_formed
from raycontroller.informers.collection import BATCH_IN_FLIGHT
from raycontroller.kube.errors import AlreadyExists, NotFound
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import PODS
from raycontroller.manifests.rayservice.clusters import added_tolerations, new_cluster, updated_cluster
from raycontroller.reconcilers.caches import ray_clusters, ray_pods
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.ledger import Ledger
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.runtime.events import Recorder
from raycontroller.runtime.failures import Failure, attempt
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.tasks import together


class ClusterWriter:
    """Every method raises Failure."""

    def __init__(self, manager: Manager, recorder: Recorder) -> None:
        self._client, self._recorder = manager.client, recorder
        self._clusters, self._pods = ray_clusters(manager), ray_pods(manager)

    async def create(self, blueprint: Blueprint, observed: Observed) -> None:
        """The pending cluster, whose name the status holds already."""
        name, is_first = observed.roles.pending, not observed.members
        cluster = new_cluster(blueprint.service, blueprint.cluster_config, name, is_first=is_first)
        cluster["metadata"]["annotations"][labels.SERVE_LEDGER] = Ledger().encode()
        with attempt("Create", "RayCluster", name):
            try:
                await self._clusters.create(cluster)
            except AlreadyExists:
                return  # An earlier try got through, and the watch is about to show it.
        self._recorder.normal(observed.resource, "CreatedRayCluster", "Create", f"Created RayCluster {name}")

    async def update(self, blueprint: Blueprint, service: RayObject, member: Member) -> None:
        live = member.resource.manifest
        if not is_well_formed(live["spec"]):
            message = f"Cannot update RayCluster {member.name}: mend the field that its status names"
            raise Failure("FailedToUpdateRayCluster", "Update", message)
        wanted = updated_cluster(blueprint.service, blueprint.cluster_config, live)
        added = added_tolerations(live["spec"], wanted["spec"])
        # The Pods come first, since the cluster's new stamp says that all is done.
        groups = ((pod, added.get(pod.meta.labels.get(labels.GROUP, ""))) for pod in member.pods)
        await together((self._tolerate(pod, more) for pod, more in groups if more), at_once=BATCH_IN_FLIGHT)
        with attempt("Update", "RayCluster", member.name):
            await self._clusters.patch(member.resource, _merge_patch(live, wanted))
        self._recorder.normal(
            service, "UpdatedRayCluster", "Update", f"Updated RayCluster {member.name} in place"
        )

    async def annotate(self, member: Member, annotations: Mapping[str, str]) -> None:
        with attempt("Update", "RayCluster", member.name):
            await self._clusters.patch(member.resource, {"metadata": {"annotations": dict(annotations)}})

    async def delete(self, service: RayObject, member: Member, why: str) -> None:
        with attempt("Delete", "RayCluster", member.name):
            await self._clusters.delete(member.resource)
        self._recorder.normal(
            service, "DeletedRayCluster", "Delete", f"Deleted RayCluster {member.name}: {why}"
        )

    async def label_head(self, service: RayObject, head: Pod, *, serves: bool) -> None:
        value = str(serves).lower()
        if head.meta.labels.get(labels.SERVE) == value:
            return
        with attempt("Update", "HeadPodServeLabel", head.name):
            await self._pods.patch(head, {"metadata": {"labels": {labels.SERVE: value}}})
        note = f"Set {labels.SERVE} of Pod {head.name} to {value}"
        self._recorder.normal(service, "UpdatedHeadPodServeLabel", "Update", note)

    async def _tolerate(self, pod: Pod, tolerations: list[Manifest]) -> None:
        """A Pod that waits for a tainted node would otherwise wait for ever."""
        with attempt("Update", "Pod", pod.name), suppress(NotFound):
            present = (await self._client.get(PODS, pod.key))["spec"].get("tolerations", [])
            if missing := [each for each in tolerations if each not in present]:
                await self._pods.patch(pod, {"spec": {"tolerations": present + missing}})


def _merge_patch(old: Manifest, new: Manifest) -> Manifest:
    patch: Manifest = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if (before := old.get(key)) != value:
            is_nested = isinstance(before, dict) and isinstance(value, dict)
            patch[key] = _merge_patch(old[key], value) if is_nested else value
    return patch
