import asyncio
from datetime import timedelta

import pytest

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_SERVICES
from raycontroller.dashboard import polling
from raycontroller.kube.resources import EVENTS, SERVICES
from raycontroller.reconcilers.rayservice import delivery, ray_link, reconciler, retirement, rollout
from tests.integration.reconcilers.rayservice.fleet import METRICS_PORT, SERVE_PORT, Fleet
from tests.integration.reconcilers.world import names, until
from tests.service_specs import ray_service, serve_config
from tests.specs import head_group

ACTIVE, PENDING = "activeServiceStatus", "pendingServiceStatus"
CLUSTER = "/spec/rayClusterConfig"


def head(env=(), **fields):
    """A head whose ports are those of the fleet."""
    ports = [{"name": "serve", "containerPort": SERVE_PORT}]
    params = {"metrics-export-port": str(METRICS_PORT)}
    return head_group(container={"ports": ports, "env": list(env)}, rayStartParams=params, **fields)


class Demo:
    """The RayService of a test."""

    name = "demo"

    def __init__(self, world, fleet):
        self.world, self.fleet = world, fleet

    async def create(self, cluster=None, **spec):
        cluster = {"head": head(), "workers": [], **(cluster or {})}
        return await self.world.create(RAY_SERVICES, ray_service(cluster=cluster, **spec))

    async def run(self, **spec):
        """Creates it, and waits until it is ready. Returns its cluster's name."""
        await self.create(**spec)
        await self.condition("Ready")
        return await self.cluster(ACTIVE)

    async def get(self):
        return await self.world.get(RAY_SERVICES, self.name)

    async def set(self, path, value):
        await self.world.set(RAY_SERVICES, self.name, path, value)

    async def annotate(self, annotations):
        await self.world.patch(RAY_SERVICES, self.name, {"metadata": {"annotations": annotations}})

    async def deploy(self, *applications):
        await self.set("/spec/serveConfigV2", serve_config(*applications))

    async def upgrade(self, version="2.61.1", **spec):
        """One edit that needs other Pods."""
        patch = {"spec": {"rayClusterConfig": {"rayVersion": version}, **spec}}
        await self.world.patch(RAY_SERVICES, self.name, patch)

    async def status(self, check):
        return (await self.world.where(RAY_SERVICES, self.name, lambda found: check(found["status"])))[
            "status"
        ]

    async def condition(self, type_, status="True", reason=None):
        return await self.world.condition(RAY_SERVICES, self.name, type_, status, reason)

    async def says(self, type_, text):
        await self.status(
            lambda status: any(c["type"] == type_ and text in c["message"] for c in status["conditions"])
        )

    async def lacks(self, type_):
        await self.status(lambda status: all(each["type"] != type_ for each in status["conditions"]))

    async def cluster(self, role, *, other_than=None):
        status = await self.status(lambda status: status[role]["rayClusterName"] != other_than)
        return status[role]["rayClusterName"]

    async def clusters(self):
        return names(await self.world.list(RAY_CLUSTERS))

    async def ray(self, cluster):
        return await until(lambda: self.fleet.rays[cluster])

    async def serves_from(self, cluster, service="demo-serve-svc"):
        return await self.world.where(
            SERVICES, service, lambda found: found["spec"]["selector"][labels.CLUSTER] == cluster
        )

    async def events(self):
        """The operator's, by name, with their counts."""
        recorded = await self.world.list(EVENTS)
        ours = (each for each in recorded if each.get("reportingController", "").startswith("ray"))
        return {each["metadata"]["name"]: each.get("series") for each in ours}


@pytest.fixture(autouse=True)
def quick_times(monkeypatch):
    monkeypatch.setattr(ray_link, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(polling, "WRITE_PAUSE", 0)
    monkeypatch.setattr(retirement, "REPORT_SECONDS", 1)
    monkeypatch.setattr(reconciler, "TICK", 0.1)
    monkeypatch.setattr(reconciler, "RETRY_WITHIN", 0.5)
    monkeypatch.setattr(delivery, "PATIENCE", timedelta(seconds=0.5))
    monkeypatch.setattr(retirement, "SWITCH_TIME", timedelta())
    monkeypatch.setattr(rollout, "DWELL", timedelta(seconds=0.1))


@pytest.fixture
async def fleet(world):
    fleet = Fleet(world)
    task = asyncio.create_task(fleet.run())
    yield fleet
    task.cancel()
    (outcome,) = await asyncio.gather(task, return_exceptions=True)
    assert isinstance(outcome, asyncio.CancelledError), outcome


@pytest.fixture
def demo(world, fleet, operator):
    return Demo(world, fleet)
