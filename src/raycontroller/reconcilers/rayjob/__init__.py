"""The RayJob controller."""

from typing import Any

from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS
from raycontroller.kube.objects import Key
from raycontroller.reconcilers.caches import cluster_of, ray_clusters, ray_jobs, ray_pods
from raycontroller.reconcilers.controllers import add_ray_controller
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod, pod_changed
from raycontroller.reconcilers.rayjob.metrics import GAUGES
from raycontroller.reconcilers.rayjob.observer import job_of_submitter
from raycontroller.reconcilers.rayjob.reconciler import RayJobReconciler
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.watches import Watch, owned
from raycontroller.settings import Settings


def register(manager: Manager, settings: Settings) -> None:
    reconciler = RayJobReconciler(manager, settings)
    observer, effects = reconciler.observer, reconciler.effects
    # Only declares the rights that a job needs on top of the shared collection's.
    manager.collection(RAY_CLUSTERS, RayObject, needs=["get", "create", "delete"])
    watches: list[Watch[Any]] = [
        Watch(ray_clusters(manager), lambda cluster: observer.jobs_on(cluster.key)),
        Watch(ray_pods(manager), lambda pod: observer.jobs_on(cluster_of(pod)), when=_matters),
        Watch(observer.submitter_pods, _its_job, when=pod_changed),
        owned(ray_clusters(manager), by=RAY_JOBS),
        owned(effects.jobs, by=RAY_JOBS),
        owned(effects.services, by=RAY_JOBS),
        *(effects.gangs.watches if effects.gangs else ()),
    ]
    controller = add_ray_controller(
        manager,
        settings,
        ray_jobs(manager),
        reconciler.reconcile,
        watches,
        GAUGES,
        stop_polling=observer.pollers.retain,
    )
    observer.pollers.wake = controller.queue.add


def _matters(old: Pod, new: Pod) -> bool:
    """The cluster's status tells all else about its workers."""
    return pod_changed(old, new) if new.is_head else old.state.disrupted != new.state.disrupted


def _its_job(pod: Pod) -> list[Key]:
    return [key] if (key := job_of_submitter(pod)) else []
