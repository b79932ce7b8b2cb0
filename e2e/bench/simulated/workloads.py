"""What each contender is made to do. A workload yields its figures by name as it goes."""

import asyncio
import random
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import quantiles

from e2e.bench.simulated.stage import Stage
from e2e.bench.simulated.watching import until
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS, RAY_SERVICES
from raycontroller.kube.objects import Manifest, key_of
from raycontroller.kube.resources import PODS, SECRETS, SERVICES, Resource
from raycontroller.runtime.conditions import is_true
from tests.fake_ray.dashboard import hang

type Figures = AsyncIterator[tuple[str, float]]

_JOBS_END_OVER = 10.0
_SETTLING_SECONDS = 15
"""Ours polls more often for a while after its last write."""


@dataclass(frozen=True)
class Size:
    scale: float = 1
    settled_seconds: float = 300

    def of(self, count: int) -> int:
        return round(count * self.scale)


async def fleet(stage: Stage, size: Size) -> Figures:
    """1,000 clusters of 4 Pods. They then grow to 10, the operator restarts, and strangers move in."""
    operator = await stage.start_warm()
    yield "idle memory", operator.mebibytes()
    manifests = [stage.shape.cluster(f"fleet-{index}", index, 3) for index in range(size.of(1000))]
    requests, cpu, began = await stage.requests(), operator.cpu_seconds(), time.monotonic()
    yield "fleet ready", await stage.run_clusters(manifests, 3)
    await operator.quiet()
    yield "fleet CPU", operator.cpu_seconds() - cpu
    yield "fleet memory", operator.mebibytes()
    yield "longest Lease gap", longest_gap(stage.renewals, began, time.monotonic())
    yield "fleet requests", await stage.requests() - requests

    await stage.scale_clusters([*map(key_of, manifests)], 9, most=9)
    await operator.quiet()
    yield "memory", operator.mebibytes()
    yield "peak memory", operator.mebibytes("VmHWM")

    kinds = (RAY_CLUSTERS, PODS, SERVICES, SECRETS)
    before = await stage.versions(*kinds)
    for name, flags in (("restart", ()), ("leaseless", ("--enable-leader-election=false",))):
        await operator.stop()
        operator = stage.start(*flags)
        yield name, await stage.run_clusters([stage.shape.cluster(name, 0, 3)], 3)
        await operator.quiet()
    yield "restart writes", len(before.items() - (await stage.versions(*kinds)).items())

    yield "restarted memory", (alone := operator.mebibytes())
    for resource, count in ((PODS, 6668), (SECRETS, 6666), (SERVICES, 6666)):
        await stage.create(resource, (_stranger(stage, resource, index) for index in range(size.of(count))))
    await operator.quiet()
    yield "memory for strangers", operator.mebibytes() - alone


async def scaling(stage: Stage, size: Size) -> Figures:
    """One cluster goes to 5,000 workers and back. A small one is created when it has a fifth of them."""
    operator, workers = await stage.start_warm(), size.of(5000)
    large = stage.shape.cluster("large", 0, 0, most=workers)
    await stage.run_clusters([large], 0)
    cpu = operator.cpu_seconds()
    async with asyncio.TaskGroup() as tasks:
        growth = tasks.create_task(stage.scale_clusters([key_of(large)], workers, most=workers))
        await until(lambda: stage.nodes.pods["large"] >= workers / 5)
        small = await stage.run_clusters([stage.shape.cluster("small", 0, 3)], 3)
    yield "small cluster", small
    yield "up and down", growth.result() + await stage.scale_clusters([key_of(large)], 0, most=workers)
    yield "scaling CPU", operator.cpu_seconds() - cpu
    yield "scaling memory", operator.mebibytes("VmHWM")


async def jobs(stage: Stage, size: Size) -> Figures:
    """500 jobs run. Every tenth dashboard then hangs, and the other jobs end at random moments."""
    operator = await stage.start_warm()
    stage.nodes.start_head = stage.rays.start
    keys = await stage.create(
        RAY_JOBS, (stage.shape.job(f"job-{each}", each) for each in range(size.of(500)))
    )
    await stage.jobs.reach(keys, lambda status: status.get("jobStatus") == "RUNNING")
    await asyncio.sleep(_SETTLING_SECONDS)
    yield "jobs memory", operator.mebibytes()

    statuses = {key: stage.jobs.latest[key] for key in keys}
    dashboards = {key: stage.rays.dashboards[status["rayClusterName"]] for key, status in statuses.items()}
    for key in keys[::10]:
        dashboards.pop(key).fault = hang
    chance, loop = random.Random(0), asyncio.get_running_loop()
    ends = {}
    for key, dashboard in dashboards.items():
        ends[key] = time.monotonic() + (delay := chance.uniform(0, _JOBS_END_OVER))
        loop.call_later(delay, dashboard.jobs.end, statuses[key]["jobId"])
    shown = await stage.jobs.reach(ends, lambda status: status.get("jobStatus") == "SUCCEEDED")
    yield "job end p99", quantiles([shown[key] - ends[key] for key in ends], n=100, method="inclusive")[-1]


async def services(stage: Stage, size: Size) -> Figures:
    """500 services become ready, and then nothing happens."""
    operator = await stage.start_warm()
    stage.nodes.start_head = stage.rays.start
    manifests = (stage.shape.service(f"service-{each}", each) for each in range(size.of(500)))
    keys = await stage.create(RAY_SERVICES, manifests)
    await stage.services.reach(keys, lambda status: is_true(status, "Ready"))
    await asyncio.sleep(2 * _SETTLING_SECONDS)

    for dashboard in stage.rays.dashboards.values():
        dashboard.requests.clear()
    writes, lines, cpu = await stage.writes(), operator.log_lines(), operator.cpu_seconds()
    await asyncio.sleep(size.settled_seconds)
    assert all(each.requests for each in stage.rays.dashboards.values()), "it stopped asking a dashboard"
    assert all(is_true(stage.services.latest[key], "Ready") for key in keys), "a service is no longer ready"
    yield "settled CPU", (operator.cpu_seconds() - cpu) / size.settled_seconds * 100
    yield "settled lines", operator.log_lines() - lines
    yield "settled writes", await stage.writes() - writes
    yield "services memory", operator.mebibytes()


async def failover(stage: Stage, size: Size) -> Figures:
    """The leader gets SIGTERM. A cluster that is applied once it has exited shows when the standby acts."""
    leader = await stage.start_warm()
    await stage.start().quiet()
    stopped = time.monotonic()
    await leader.stop()
    await stage.create(RAY_CLUSTERS, [stage.shape.cluster("late", 0, 0)])
    await until(lambda: stage.nodes.pods["late"])
    yield "failover", time.monotonic() - stopped


def longest_gap(moments: Sequence[float], began: float, now: float) -> float:
    """The wait since the last moment counts too. With no moment at all, that is the wait since `began`."""
    return max(later - earlier for earlier, later in pairwise([*(moments or [began]), now]))


def _stranger(stage: Stage, resource: Resource, index: int) -> Manifest:
    """An object that has nothing to do with Ray."""
    contents = {
        PODS: {"spec": {"containers": [{"name": "web", "image": "web"}]}},
        SECRETS: {"stringData": {"key": "x" * 1024}},
        SERVICES: {"spec": {"clusterIP": "None", "ports": [{"port": 80}]}},
    }
    metadata = {"name": f"web-{index}", "namespace": stage.shape.namespace(index), "labels": {"app": "web"}}
    return {"metadata": metadata, **contents[resource]}


WORKLOADS: dict[str, Callable[[Stage, Size], Figures]] = {
    each.__name__: each for each in (fleet, scaling, jobs, services, failover)
}
