"""The RayService controller."""

from typing import Any

from raycontroller.api import labels
from raycontroller.api.resources import RAY_SERVICES
from raycontroller.kube.objects import Key, Object
from raycontroller.reconcilers.caches import ray_clusters, ray_pods
from raycontroller.reconcilers.controllers import add_ray_controller
from raycontroller.reconcilers.pods import pod_changed
from raycontroller.reconcilers.rayservice.metrics import GAUGES
from raycontroller.reconcilers.rayservice.reconciler import RayServiceReconciler
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.watches import Watch, owned
from raycontroller.settings import Settings


def register(manager: Manager, settings: Settings) -> None:
    reconciler = RayServiceReconciler(manager, settings)
    clusters = owned(ray_clusters(manager), by=RAY_SERVICES)

    def through_cluster(child: Object, label: str = labels.CLUSTER) -> list[Key]:
        cluster = clusters.informer.get(Key(child.meta.namespace, child.meta.labels.get(label, "")))
        return list(clusters.to(cluster)) if cluster else []

    def by_origin(child: Object) -> list[Key]:
        """That label names the service or, on a route's backend, its cluster."""
        named = Key(child.meta.namespace, child.meta.labels.get(labels.ORIGINATED_FROM_NAME, ""))
        return [named, *through_cluster(child, labels.ORIGINATED_FROM_NAME)]

    watches: list[Watch[Any]] = [
        clusters,
        Watch(ray_pods(manager), through_cluster, when=pod_changed),
        *(Watch(informer, by_origin) for informer in reconciler.traffic.informers),
    ]
    link = reconciler.observer.link
    controller = add_ray_controller(
        manager,
        settings,
        reconciler.services,
        reconciler.reconcile,
        watches,
        GAUGES,
        stop_polling=link.retain,
    )
    link.wake_with(controller.queue.add)
