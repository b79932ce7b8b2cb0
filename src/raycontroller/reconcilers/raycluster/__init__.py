"""The RayCluster controller."""

from typing import Any

from raycontroller.informers.informer import Informer
from raycontroller.kube.objects import Key, Object
from raycontroller.reconcilers.caches import cluster_of, ray_clusters, ray_pods
from raycontroller.reconcilers.controllers import add_ray_controller
from raycontroller.reconcilers.pods import pod_changed
from raycontroller.reconcilers.raycluster.metrics import GAUGES
from raycontroller.reconcilers.raycluster.reconciler import RayClusterReconciler
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.watches import Watch
from raycontroller.settings import Settings


def register(manager: Manager, settings: Settings) -> None:
    reconciler = RayClusterReconciler(manager, settings)
    # By label, not by owner: someone else's namesake can be in the way, and a retained claim has none.
    labelled: list[Informer[Any]] = [
        *(kind.collection for kind in reconciler.children.kinds),
        reconciler.prerequisites.secrets,
        reconciler.prerequisites.claims,
        reconciler.deletion.jobs,
        *reconciler.certificates.collections,
    ]
    watches = [
        Watch(ray_pods(manager), _its_cluster, when=pod_changed, after=reconciler.gathering_time),
        *(Watch(collection, _its_cluster, after=reconciler.gathering_time) for collection in labelled),
        *(reconciler.gangs.watches if reconciler.gangs else ()),
    ]
    add_ray_controller(manager, settings, ray_clusters(manager), reconciler.reconcile, watches, GAUGES)


def _its_cluster(child: Object) -> list[Key]:
    return [key] if (key := cluster_of(child)) else []
