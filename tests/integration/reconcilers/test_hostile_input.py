"""`raycontroller run` under a memory cap, with bad dashboards and YAML bombs all at once."""

import asyncio
import json
from functools import partial

import pytest
from aiohttp import web

from e2e.sandbox.processes import Server
from raycontroller.api.resources import RAY_CRON_JOBS, RAY_JOBS, RAY_SERVICES
from raycontroller.runtime.background import running
from raycontroller.runtime.tasks import together
from tests.fake_ray.dashboard import answer, endless
from tests.integration.reconcilers.rayservice.conftest import ACTIVE, head
from tests.integration.reconcilers.rayservice.fleet import Fleet
from tests.integration.reconcilers.world import condition
from tests.integration.test_process import command
from tests.job_specs import job_spec, ray_job
from tests.service_specs import ray_service

MEMORY_CAP = 512 * 2**20
"""The limit in KubeRay's chart. Past it an allocation fails, which the log then shows."""


async def drip(request, handler):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b" ")
        await asyncio.sleep(0.2)


def with_replicas(entry, count):
    """A reply that is small enough to be read, for a job as for a service."""
    deployment = '{"status":"HEALTHY","replicas":[' + ",".join([entry] * count) + "]}"
    return answer(200, '{"applications":{"a":{"status":"RUNNING","deployments":{"b":' + deployment + "}}}}")


NOT_RAYS = "not what Ray would send"
REPLIES = {
    "nested": (answer(200, "[" * 100_000), NOT_RAYS),
    "infinite": (answer(200, '{"applications": {}, "target_capacity": 1e999}'), NOT_RAYS),
    "all-wrong": (with_replicas("1", 100_000), NOT_RAYS),
    "lists": (with_replicas("[]", 1_000_000), "more than 400,000 values"),
    "objects": (with_replicas('{"state":""}', 60_000), "more than 50,000 objects"),
    "long-error": (answer(500, "frame\n" * 500_000 + "Error: boom"), "answered 500: Error: boom"),
    "endless": (endless, "is larger than"),
    "dripping": (drip, "did not answer within"),
}


def aliases(levels):
    return "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(levels))


def service(name="demo", **spec):
    return ray_service(name, cluster={"head": head(), "workers": []}, **spec)


def structured(*deployments, **fields):
    named = [{"name": f"d{index}", **each} for index, each in enumerate(deployments)]
    return service(serveConfigV2="", serveConfig={"importPath": "a:b", "deployments": named, **fields})


BOMB = aliases(40)
HALF_A_MEGABYTE = f"a: &a {'x' * 200}\nb: &b [{'*a, ' * 50}]\nc: [{'*b, ' * 50}]"
BOMBS = [
    (RAY_JOBS, ray_job(runtimeEnvYAML=BOMB), "spec.runtimeEnvYAML"),
    (
        RAY_CRON_JOBS,
        {"spec": {"schedule": "@daily", "jobTemplate": job_spec(runtimeEnvYAML=BOMB)}},
        "spec.jobTemplate.runtimeEnvYAML",
    ),
    (RAY_SERVICES, service(serveConfigV2=BOMB), "spec.serveConfigV2"),
    (RAY_SERVICES, structured(runtimeEnv=BOMB), "spec.serveConfig.runtimeEnv"),
    (RAY_SERVICES, structured({"userConfig": BOMB}), "[0].userConfig"),
    (RAY_SERVICES, structured({"autoscalingConfig": BOMB}), "[0].autoscalingConfig"),
    (RAY_SERVICES, structured({"rayActorOptions": {"runtimeEnv": BOMB}}), "rayActorOptions.runtimeEnv"),
    (RAY_SERVICES, structured({"rayActorOptions": {"resources": BOMB}}), "rayActorOptions.resources"),
    # Each is within the limits, and together they are 750 MB.
    (RAY_SERVICES, structured(*[{"userConfig": HALF_A_MEGABYTE}] * 1500), "[2].userConfig"),
]


@pytest.fixture
def process(operator_kubeconfig, namespace, tmp_path):
    flags = (f"--watch-namespace={namespace}", "--enable-leader-election=false")
    capped = ("prlimit", f"--data={MEMORY_CAP}", *command(operator_kubeconfig, *flags))
    server = Server(*capped, log=tmp_path / "operator.log")
    try:
        server.wait_until(lambda: "Starting workers" in server.log.read_text())
        yield server
    finally:
        server.stop()


async def run_job(world, fleet, name):
    """Returns its dashboard and its id."""
    await world.create(RAY_JOBS, ray_job(name, submissionMode="HTTPMode"))
    found = await world.where(RAY_JOBS, name, lambda job: job["status"]["jobStatus"] == "RUNNING")
    return fleet.rays[found["status"]["rayClusterName"]].dashboard, found["status"]["jobId"]


async def run_service(world, fleet, name):
    """Returns its dashboard."""
    await world.create(RAY_SERVICES, service(name))
    found = await world.where(RAY_SERVICES, name, lambda found: found["status"][ACTIVE]["rayClusterName"])
    return fleet.rays[found["status"][ACTIVE]["rayClusterName"]].dashboard


async def only_polls(fault, request, handler):
    """The question about authentication has a lower limit, and would stop every reply at that."""
    is_poll = request.path.startswith(("/api/jobs/", "/api/serve/"))
    return await (fault(request, handler) if is_poll else handler(request))


async def test_each_bad_input_gives_a_condition_and_a_neighbour_is_served_meanwhile(world, process):
    fleet = Fleet(world)

    async def says(resource, name, type_, *words):
        await world.where(
            resource, name, lambda found: all(each in condition(found, type_)["message"] for each in words)
        )

    async def bad_job(name, fault, words):
        dashboard, _ = await run_job(world, fleet, f"job-{name}")
        dashboard.fault = partial(only_polls, fault)
        await says(RAY_JOBS, f"job-{name}", "Complete", words)

    async def bad_service(name, fault, words):
        (await run_service(world, fleet, name)).fault = partial(only_polls, fault)
        await says(RAY_SERVICES, name, "Degraded", words)

    async def bomb(name, resource, manifest, field):
        await world.create(resource, manifest | {"metadata": {"name": name}})
        await says(resource, name, "Stalled", f"{field}: line ", "all that aliases repeat")

    async with running(fleet.run()):
        cases = [case(name, *reply) for name, reply in REPLIES.items() for case in (bad_job, bad_service)]
        cases += (bomb(f"bomb-{index}", *each) for index, each in enumerate(BOMBS))
        # Each stays bad to the end. All starting at once could outlast a wait on a slow machine.
        await together(cases, at_once=6)

        (dashboard, job_id), _ = await asyncio.gather(
            run_job(world, fleet, "neighbour"), run_service(world, fleet, "next-door")
        )
        dashboard.jobs.end(job_id)
        await world.condition(RAY_JOBS, "neighbour", "Complete")
        await world.condition(RAY_SERVICES, "next-door", "Ready")

    assert process.process.poll() is None
    lines = [json.loads(line) for line in process.log.read_text().splitlines()]
    assert [line for line in lines if "stacktrace" in line or "MemoryError" in str(line)] == []
