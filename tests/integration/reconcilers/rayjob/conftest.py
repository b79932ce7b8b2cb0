import asyncio
import base64
import json
import re
import sys
from contextlib import AsyncExitStack, suppress

import pytest

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS
from raycontroller.kube.client import Scope
from raycontroller.kube.objects import resource_version
from raycontroller.kube.resources import PODS, SECRETS
from raycontroller.kube.selectors import Selector
from tests.fake_ray.dashboard import FakeDashboard
from tests.integration.reconcilers.world import name_of, until
from tests.job_specs import ray_job
from tests.specs import ray_cluster


class Job:
    """One RayJob of a test, in HTTPMode unless the test says otherwise."""

    def __init__(self, world, stack, name="job"):
        self.world, self.name, self._stack = world, name, stack
        self.ray = self.head = self.cluster = self.id = None
        """Of the last attempt that `start_cluster` brought up."""

    async def create(self, **spec):
        await self.world.create(RAY_JOBS, ray_job(self.name, **{"submissionMode": "HTTPMode", **spec}))

    async def run(self, **spec):
        """Creates it, and waits until Ray runs its job."""
        await self.create(**spec)
        await self.start_cluster()
        await self.status(jobStatus="RUNNING")

    async def share(self, name="shared"):
        """Brings up a cluster that belongs to no job."""
        await self.world.create(RAY_CLUSTERS, ray_cluster(name, workers=[]))
        await self._start(name)

    async def run_on_shared(self, **spec):
        await self.share()
        await self.create(clusterSelector={labels.CLUSTER: "shared"}, **spec)
        self.id = (await self.status(jobStatus="RUNNING"))["jobId"]

    async def start_cluster(self, **fake):
        """Waits for the next attempt, and starts its Pods with a fake dashboard at the head's address."""
        found = await self.world.where(
            RAY_JOBS, self.name, lambda job: job["status"]["rayClusterName"] != self.cluster
        )
        self.id = found["status"].get("jobId")
        await self._start(found["status"]["rayClusterName"], **fake)

    async def _start(self, cluster, **fake):
        self.cluster = cluster
        self.head = await self.head_of(cluster)
        secret = await self.world.find(SECRETS, cluster)
        token = secret and base64.b64decode(secret["data"]["auth_token"]).decode()
        self.ray = await self._stack.enter_async_context(FakeDashboard(**{"token": token, **fake}))
        await self.world.start(self.head, ip=self.ray.ip)

    async def pods(self, label, value, other_than=()):
        async def listed():
            pods = await self.world.list(PODS, Selector(label, (value,)))
            return [pod for pod in pods if name_of(pod) not in map(name_of, other_than)]

        return await until(listed)

    async def head_of(self, cluster, other_than=()):
        async def found():
            pods = await self.pods(labels.CLUSTER, cluster, other_than)
            return [pod for pod in pods if pod["metadata"]["labels"][labels.NODE_TYPE] == labels.HEAD]

        return (await until(found))[0]

    async def submitter_pod(self):
        return (await self.pods("job-name", self.name))[0]

    async def run_submitter(self, container, token=None):
        """Runs the real submitter here, against the fake dashboard."""
        program, *parts = (argument.replace("$$", "$") for argument in container["args"][1:])
        order = json.loads("".join(parts)) | {"address": f"{self.ray.ip}:{self.ray.port}"}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-c", program, json.dumps(order)),
            env={"RAY_AUTH_TOKEN": token or self.ray.token or ""},
            stdout=asyncio.subprocess.PIPE,
        )
        self._stack.push_async_callback(_end, process)
        return process

    async def get(self):
        return await self.world.get(RAY_JOBS, self.name)

    async def set(self, field, value):
        await self.world.set(RAY_JOBS, self.name, f"/spec/{field}", value)

    async def status(self, state=None, *, says="", **wanted):
        """Waits for a status with these fields, whose message matches `says`. None is an absent field."""
        wanted |= {"jobDeploymentStatus": state} if state else {}

        def has_them(found):
            status = found["status"]
            return re.search(says, status.get("message", "")) and all(
                status.get(key) == value for key, value in wanted.items()
            )

        return (await self.world.where(RAY_JOBS, self.name, has_them))["status"]

    async def condition(self, type_, status="True", reason=None):
        return await self.world.condition(RAY_JOBS, self.name, type_, status, reason)

    async def watch_states(self):
        """A list that grows by each state that is stored from now on."""
        states, scope = [], Scope(RAY_JOBS, self.world.namespace)
        (listed,) = [page async for page in self.world.client.pages(scope)]
        events = await self._stack.enter_async_context(
            self.world.client.watch(scope, resource_version(listed))
        )

        async def record():
            async for event in events:
                state = event["object"].get("status", {}).get("jobDeploymentStatus", "")
                if event["type"] != "BOOKMARK" and states[-1:] != [state]:
                    states.append(state)

        self._stack.callback(asyncio.create_task(record()).cancel)
        return states


async def _end(process):
    with suppress(ProcessLookupError):
        process.kill()
    await process.communicate()


@pytest.fixture
async def make_job(world, operator):
    async with AsyncExitStack() as stack:
        yield lambda name: Job(world, stack, name)


@pytest.fixture
def job(make_job):
    return make_job("job")
