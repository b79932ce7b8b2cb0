"""The lives that resources lead. No name is used twice, so whatever the operator keeps by name adds up."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from e2e.bench.simulated.stage import Stage
from e2e.endurance.heads import Heads
from e2e.sandbox.processes import SandboxError
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS, RAY_SERVICES
from raycontroller.insight.kinds import RAY_KINDS
from raycontroller.kube.objects import Key, Manifest, key_of
from raycontroller.kube.resources import PODS, SECRETS, Resource
from raycontroller.runtime.conditions import is_true
from tests.fake_ray.dashboard import hang
from tests.service_specs import application, serve_config

_POLL_SECONDS = 0.5
_POLLS = 240
_ACTIVE = "activeServiceStatus"


class Churn:
    def __init__(self, stage: Stage, heads: Heads) -> None:
        self.created = 0
        self._stage, self._heads = stage, heads
        self._client, self._shape = stage.client, stage.shape

    async def round(self, index: int) -> None:
        lives = (self._cluster, self._job, self._silent_job, self._service, self._cron_job, self._cut_short)
        await asyncio.gather(*(life(index) for life in lives), self._invalid(index))

    async def emptied(self) -> None:
        """Waits for the garbage collector, and then for the operator to have heard of its work."""
        for _ in range(_POLLS):
            left = await self._stage.versions(*RAY_KINDS.values(), PODS, SECRETS)
            await asyncio.sleep(2)
            if not left:
                return
        raise SandboxError(f"{len(left)} objects outlived their resources")

    async def _cluster(self, index: int) -> None:
        async with self._living(self._shape.cluster(f"cluster-{index}", index, 1)) as key:
            await self._reach(RAY_CLUSTERS, key, lambda status: status.get("state") == "ready")
            await self._edit(RAY_CLUSTERS, key, workerGroupSpecs=self._shape.worker_groups(2))
            await self._reach(RAY_CLUSTERS, key, lambda status: status.get("readyWorkerReplicas") == 2)
            await self._edit(RAY_CLUSTERS, key, suspend=True)
            await self._reach(RAY_CLUSTERS, key, lambda status: status.get("state") == "suspended")

    async def _job(self, index: int) -> None:
        async with self._living(self._shape.job(f"job-{index}", index)) as key:
            status = await self._reach(RAY_JOBS, key, _runs)
            result = "FAILED" if index % 2 else "SUCCEEDED"
            self._heads.dashboards[status["rayClusterName"]].jobs.end(status["jobId"], result)
            await self._reach(RAY_JOBS, key, lambda status: status.get("endTime"))

    async def _silent_job(self, index: int) -> None:
        async with self._living(self._shape.job(f"silent-{index}", index)) as key:
            status = await self._reach(RAY_JOBS, key, _runs)
            self._heads.dashboards[status["rayClusterName"]].fault = hang

    async def _service(self, index: int) -> None:
        async with self._living(self._shape.service(f"service-{index}", index)) as key:
            ready = await self._reach(
                RAY_SERVICES, key, lambda status: _active(status) and is_true(status, "Ready")
            )
            await self._edit(
                RAY_SERVICES,
                key,
                serveConfigV2=serve_config(application(f"models_{index}:app")),
                rayClusterConfig={"rayVersion": "2.61.1"},
                rayClusterDeletionDelaySeconds=0,
            )
            await self._reach(RAY_SERVICES, key, lambda status: _active(status) != _active(ready))
            await self._reach(RAY_CLUSTERS, Key(key.namespace, _active(ready)), None)

    async def _cron_job(self, index: int) -> None:
        job = self._shape.job(f"cron-{index}", index)
        spec = {"schedule": "@every 1s", "concurrencyPolicy": "Forbid", "jobTemplate": job["spec"]}
        async with self._living(job | {"kind": "RayCronJob", "spec": spec}) as key:
            status = await self._reach(RAY_KINDS["RayCronJob"], key, lambda status: status.get("active"))
            await self._reach(RAY_JOBS, Key(key.namespace, status["active"][0]["name"]), _runs)

    async def _cut_short(self, index: int) -> None:
        """Deleted in the middle of the operator's first passes."""
        name, shape = f"brief-{index}", self._shape
        kinds = (shape.cluster(name, index, 1), shape.job(name, index), shape.service(name, index))
        async with self._living(kinds[index % 3]):
            await asyncio.sleep(index % 20 / 100)

    async def _invalid(self, index: int) -> None:
        job = self._shape.job(f"invalid-{index}", index)
        job["spec"]["runtimeEnvYAML"] = "["
        async with self._living(job) as key:
            await self._reach(RAY_JOBS, key, lambda status: is_true(status, "Stalled"))

    @asynccontextmanager
    async def _living(self, manifest: Manifest) -> AsyncIterator[Key]:
        resource, key = RAY_KINDS[manifest["kind"]], key_of(manifest)
        stored = await self._client.create(resource, manifest)
        self.created += 1
        yield key
        await self._client.delete(resource, key, stored["metadata"]["uid"])
        await self._reach(resource, key, None)

    async def _edit(self, resource: Resource, key: Key, **spec: object) -> None:
        await self._client.patch(resource, key, {"spec": spec})

    async def _reach(
        self, resource: Resource, key: Key, wanted: Callable[[Manifest], object] | None
    ) -> Manifest:
        """Waits for such a status or, with None, for the resource to be gone."""
        for _ in range(_POLLS):
            await asyncio.sleep(_POLL_SECONDS)
            found = await self._client.find(resource, key)
            status = (found or {}).get("status", {})
            if wanted(status) if wanted else found is None:
                return status
        raise SandboxError(f"{resource.kind} {key} is stuck with the status {status}")


def _runs(status: Manifest) -> bool:
    return status.get("jobStatus") == "RUNNING"


def _active(status: Manifest) -> str:
    return status.get(_ACTIVE, {}).get("rayClusterName", "")
