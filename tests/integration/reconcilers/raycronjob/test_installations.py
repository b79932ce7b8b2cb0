"""Operators with the gate off, and clusters with no CRD for the kind, or with KubeRay's."""

import json
from contextlib import aclosing

import pytest
import yaml

from e2e.sandbox.control_plane import ControlPlane
from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.api.resources import RAY_CLUSTERS, RAY_CRON_JOBS, RAY_JOBS
from raycontroller.informers import reflector
from raycontroller.kube.client import Client
from raycontroller.kube.credentials import Credentials
from raycontroller.kube.resources import EVENTS
from raycontroller.reconcilers.raycronjob import leftovers
from raycontroller.reconcilers.raycronjob.jobs import FINALIZER
from tests.integration.reconcilers.conftest import CONFIG, Operator
from tests.integration.reconcilers.raycronjob.conftest import Cron
from tests.integration.reconcilers.world import World
from tests.job_specs import ray_job
from tests.specs import ray_cluster

CRD = CONFIG / "crd" / "ray.io_raycronjobs.yaml"


@pytest.fixture
async def without_the_crd():
    with ControlPlane() as plane:
        others = set(CRD.parent.glob("ray.io_*.yaml")) - {CRD}
        plane.kubectl("create", *(f"--filename={path}" for path in others))
        plane.wait_for_crds()
        operator = Operator(plane.kubeconfig, "default")
        async with aclosing(Client(Credentials(plane.kubeconfig))) as client:
            yield plane, World(client, "default"), operator
        await operator.stop()


def with_kuberay_s_status():
    crd = yaml.load(CRD.read_text(), yaml.CSafeLoader)
    status = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
    status["properties"] = {"lastScheduleTime": status["properties"]["lastScheduleTime"]}
    return json.dumps(crd)


async def run_a_cluster(world):
    await world.create(RAY_CLUSTERS, ray_cluster(workers=[]))
    await world.where(RAY_CLUSTERS, "demo", lambda cluster: cluster["status"])
    await world.delete(RAY_CLUSTERS, "demo")


async def test_with_the_gate_off_only_the_other_kinds_run(cron, world, stopped_operator):
    await cron.create()
    await cron.tick()
    await stopped_operator.start(gates=DEFAULT_GATES - {Gate.RAY_CRON_JOB})
    await run_a_cluster(world)
    await stopped_operator.settle()
    assert not await cron.jobs()


async def test_a_job_whose_tick_nobody_stores_can_still_be_deleted(world, stopped_operator, monkeypatch):
    monkeypatch.setattr(leftovers, "PATIENCE", 0.2)
    job = ray_job(suspend=True, shutdownAfterJobFinishes=True)
    job["metadata"]["finalizers"] = [FINALIZER]
    await world.create(RAY_JOBS, job)
    await stopped_operator.start(gates=DEFAULT_GATES - {Gate.RAY_CRON_JOB})
    await world.delete(RAY_JOBS, "job")
    await world.gone(RAY_JOBS, "job")


async def test_the_crd_may_come_late_and_drop_most_of_the_status(without_the_crd, monkeypatch):
    monkeypatch.setattr(reflector, "MAX_BACKOFF", 0.2)
    plane, world, operator = without_the_crd
    await operator.start()
    await run_a_cluster(world)

    plane.kubectl("create", "-f", "-", input=with_kuberay_s_status())
    plane.wait_for_crds()
    cron = Cron(world)
    await cron.create()
    name = await cron.run()
    await cron.edit(suspend=True)
    await world.events("SuspendedRayCronJob")
    await operator.settle()

    writes = operator.writes
    for _ in range(4):  # For over a second, which is what a condition's time is rounded to.
        await cron.wake()
        await operator.settle()
    assert (operator.writes, await cron.jobs()) == (writes, {name})
    events = [each for each in await world.list(EVENTS) if each["regarding"]["kind"] == RAY_CRON_JOBS.kind]
    assert [each["reason"] for each in events] == ["CreatedRayJob", "SuspendedRayCronJob"]
    assert (await world.get(RAY_CRON_JOBS, "demo"))["status"] == {"lastScheduleTime": cron.last_tick}
