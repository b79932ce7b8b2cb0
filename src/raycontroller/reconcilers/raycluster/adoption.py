"""Takes over a cluster that KubeRay ran, and restarts nothing that KubeRay would have left running."""

from collections.abc import Sequence

from raycontroller.api import labels
from raycontroller.api.raycluster import GroupSpec, WorkerGroupSpec
from raycontroller.informers.collection import BATCH_IN_FLIGHT
from raycontroller.kube.connection import Request
from raycontroller.kube.errors import ApiError, KubeError, Unreachable
from raycontroller.kube.objects import Key, Manifest
from raycontroller.kube.resources import PODS
from raycontroller.manifests.hashes import TEMPLATE_HASH
from raycontroller.manifests.metadata import VERSION_STAMP
from raycontroller.manifests.pods import head_pod, worker_pod
from raycontroller.reconcilers.caches import cluster_services, ray_clusters, ray_pods
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.holding import hold_for, is_kuberays
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.reconcilers.raycluster.planning import PODS_PER_PASS
from raycontroller.reconcilers.raycluster.unseen_edits import starts_otherwise, was_edited, witnesses
from raycontroller.runtime.failures import attempt
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.tasks import together

_ANY_OF_OUR_VERSIONS = VERSION_STAMP.partition("-")[0]
_EARLIER_TEMPLATE = "earlier"
"""Equals no template's hash, so a Pod that has it is outdated."""


def has_our_version(stamped: Pod | RayObject) -> bool:
    return stamped.meta.annotations.get(labels.OPERATOR_VERSION, "").startswith(_ANY_OF_OUR_VERSIONS)


class Adoption:
    """Every method raises Failure."""

    def __init__(self, manager: Manager) -> None:
        self._client, self._services = manager.client, cluster_services(manager)
        self._clusters, self._pods = ray_clusters(manager), ray_pods(manager)

    async def take_stock(self, blueprint: Blueprint, observed: Observed) -> RayObject:
        """Stores what KubeRay's status tells, before ours replaces it, and ends a hold that is over."""
        resource = observed.resource

        def service(name: str) -> Manifest | None:
            found = self._services.get(Key(resource.meta.namespace, name))
            return found.manifest if found and resource.controls(found) else None

        for group, pod in witnesses(blueprint, observed) if is_kuberays(observed) else ():
            if await self._predates(pod, blueprint, group):
                # Under Recreate, one outdated Pod takes all others with it.
                await self._annotate(pod, {TEMPLATE_HASH: _EARLIER_TEMPLATE})
                break
        annotation = hold_for(blueprint, observed, service).annotation
        if annotation[labels.HELD_EDITS] == resource.meta.annotations.get(labels.HELD_EDITS):
            return resource
        with attempt("Update", "RayCluster", resource.name):
            return await self._clusters.patch(resource, {"metadata": {"annotations": dict(annotation)}})

    async def stamp_pods(self, blueprint: Blueprint, own: Sequence[Pod]) -> None:
        """Marks KubeRay's Pods as current, so that the next edit reaches them and this one does not."""

        async def stamp(pod: Pod) -> None:
            stamps = {TEMPLATE_HASH: pod.meta.annotations.get(TEMPLATE_HASH) or blueprint.hash_for(pod)}
            if pod.is_head:
                # Going back, KubeRay then restamps the head too, rather than compare a hash from before.
                fresh = head_pod(blueprint.cluster)["metadata"]["annotations"]
                stamps |= {key: fresh[key] for key in (labels.OPERATOR_VERSION, labels.RECREATE_HASH)}
            await self._annotate(pod, stamps)

        theirs = [
            pod
            for pod in own
            if TEMPLATE_HASH not in pod.meta.annotations or (pod.is_head and not has_our_version(pod))
        ]
        due = [pod for pod in theirs if blueprint.hash_for(pod) and not pod.deleting]
        await together(map(stamp, due[:PODS_PER_PASS]), at_once=BATCH_IN_FLIGHT)

    async def _predates(self, pod: Pod, blueprint: Blueprint, group: GroupSpec) -> bool:
        """Whether the Pod is from before an edit of its group."""
        cluster = blueprint.cluster
        wanted = worker_pod(cluster, group) if isinstance(group, WorkerGroupSpec) else head_pod(cluster)
        # A head's fixed name is taken.
        wanted["metadata"] |= {"name": "", "generateName": f"{cluster.name}-"}
        trial = Request("POST", PODS.path(pod.meta.namespace), PODS.kind, {"dryRun": "All"}, wanted)
        with attempt("Read", "Pod", pod.name):
            live = await self._client.get(PODS, pod.key)
            try:
                fresh = await self._client.send(trial)
            except KubeError as error:
                if _is_transient(error):
                    raise
                # Refused, as by a full quota. That leaves only the command to tell.
                return starts_otherwise(group, live, wanted)
        return was_edited(group, live, fresh)

    async def _annotate(self, pod: Pod, annotations: Manifest) -> None:
        with attempt("Update", "Pod", pod.name):
            await self._pods.patch(pod, {"metadata": {"annotations": annotations}})


def _is_transient(error: KubeError) -> bool:
    return (
        error.code not in (400, 403, 422) if isinstance(error, ApiError) else isinstance(error, Unreachable)
    )
