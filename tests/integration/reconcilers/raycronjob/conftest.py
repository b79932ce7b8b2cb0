from datetime import UTC, datetime, timedelta

import pytest

from raycontroller.api.raycluster import MULTI_KUEUE
from raycontroller.api.resources import RAY_CRON_JOBS, RAY_JOBS
from raycontroller.kube.objects import format_time
from tests.integration.reconcilers.world import names
from tests.unit.reconcilers.raycronjob.crons import ray_cron_job


class Cron:
    """A RayCronJob whose ticks come when the test says. The RayJob controller leaves its jobs to the test."""

    def __init__(self, world):
        self.world = world
        self._tick = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=30)

    async def create(self, *, job=None, **spec):
        job = {"managedBy": MULTI_KUEUE} if job is None else job
        return await self.world.create(
            RAY_CRON_JOBS, ray_cron_job(job=job, **{"schedule": "@every 1h"} | spec)
        )

    async def edit(self, **spec):
        await self.world.patch(RAY_CRON_JOBS, "demo", {"spec": spec})

    async def tick(self, *, missed=0):
        """Backdates the last tick, so that one is due. Returns the name that its job gets."""
        self._tick += timedelta(minutes=1)
        self.last_tick = format_time(self._tick)
        before = format_time(self._tick - timedelta(hours=1 + missed))
        await self.world.patch(RAY_CRON_JOBS, "demo", {"status": {"lastScheduleTime": before}}, "status")
        await self.wake()
        return f"demo-{int(self._tick.timestamp()) // 60}"

    async def run(self):
        """Has a tick give its job, and returns that job's name."""
        name = await self.tick()
        await self.where(lambda status: status["lastScheduleTime"] == self.last_tick)
        return name

    async def wake(self):
        poke = {"metadata": {"annotations": {"example.com/poke": str(datetime.now(UTC))}}}
        await self.world.patch(RAY_CRON_JOBS, "demo", poke)

    async def finish(self, name, state="Complete", result="SUCCEEDED"):
        status = {"jobDeploymentStatus": state, "jobStatus": result, "endTime": self.last_tick}
        await self.world.patch(RAY_JOBS, name, {"status": status}, "status")

    async def where(self, check):
        return (await self.world.where(RAY_CRON_JOBS, "demo", lambda cron: check(cron["status"])))["status"]

    async def condition(self, type_, status="True", reason=None):
        return await self.world.condition(RAY_CRON_JOBS, "demo", type_, status, reason)

    async def jobs(self):
        return names(await self.world.list(RAY_JOBS))


@pytest.fixture
def cron(world):
    return Cron(world)
