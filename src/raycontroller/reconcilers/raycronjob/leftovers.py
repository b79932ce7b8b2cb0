"""Lets a deleted RayJob go whose tick nobody stores.

Its RayCronJob may be paused or have lost its CRD or rights, or the kind may have been turned off.
"""

import time

from raycontroller.kube.objects import Key
from raycontroller.reconcilers.caches import ray_jobs
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.raycronjob.jobs import FINALIZER, is_held
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.reconcile import Result
from raycontroller.runtime.watches import Watch

PATIENCE = 60.0
"""Seconds. They are counted in memory, so that after a crash the RayCronJob gets its turn first."""


def release_leftovers(manager: Manager) -> None:
    jobs = ray_jobs(manager)
    deadlines: dict[Key, float] = {}

    async def reconcile(key: Key) -> Result:
        job = jobs.get(key)
        if job is None or not _is_stuck(job):
            deadlines.pop(key, None)
            return Result()
        now = time.monotonic()
        if (left := deadlines.setdefault(key, now + PATIENCE) - now) > 0:
            return Result(left)
        await jobs.set_finalizer(job, FINALIZER, present=False)
        return Result()

    stuck = Watch(jobs, lambda job: [job.key] if _is_stuck(job) else [])
    manager.add_controller("RayJobTick", reconcile, watches=[stuck], workers=1)


def _is_stuck(job: RayObject) -> bool:
    return job.deleting and is_held(job) and not job.paused
