"""The RayCronJob controller."""

import structlog

from raycontroller.api.gates import Gate
from raycontroller.kube.errors import KubeError
from raycontroller.reconcilers.controllers import add_ray_controller
from raycontroller.reconcilers.raycronjob.jobs import cron_of, job_changed
from raycontroller.reconcilers.raycronjob.leftovers import release_leftovers
from raycontroller.reconcilers.raycronjob.reconciler import RayCronJobReconciler
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.watches import Watch
from raycontroller.settings import Settings

log = structlog.get_logger(logger_name="controllers.RayCronJob")


def register(manager: Manager, settings: Settings) -> None:
    release_leftovers(manager)
    if Gate.RAY_CRON_JOB not in settings.gates:
        return
    reconciler = RayCronJobReconciler(manager, settings)

    # KubeRay has this kind off by default, so its installations may lack the CRD or the rights.
    async def start_watching() -> None:
        try:
            await reconciler.crons.sync()
        except KubeError as error:
            log.warning("RayCronJobs are not run until their CRD and rights are installed", error=str(error))
            await reconciler.crons.fill()
            log.info("RayCronJobs are run from now on")

    manager.add_service(start_watching)
    jobs = Watch(reconciler.jobs, lambda job: filter(None, [cron_of(job)]), when=job_changed)
    add_ray_controller(manager, settings, reconciler.crons, reconciler.reconcile, [jobs])
