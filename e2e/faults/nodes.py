"""Stands in for one namespace's kubelet, for what runs in its Pods, and for a gateway's controller."""

import base64
import json
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, suppress
from functools import partial
from ipaddress import IPv4Network

from e2e.bench.simulated.approvals import approving_status
from e2e.bench.simulated.nodes import ready_status
from e2e.faults.mirror import Mirror, is_deleting, owner_of, uid_of
from e2e.faults.wire import Wire
from raycontroller.api import labels
from raycontroller.api.rayjob import SUBMITTER_CONTAINER
from raycontroller.kube.errors import NotFound, Unreachable
from raycontroller.kube.objects import Manifest, key_of
from raycontroller.kube.resources import GATEWAYS, HTTP_ROUTES, PODS, SECRETS
from raycontroller.manifests.rayjob.program import permit_path
from raycontroller.reconcilers.tokens import token_sources
from raycontroller.runtime.tasks import together
from tests.fake_ray.dashboard import FakeDashboard
from tests.fake_ray.jobs import ENDED
from tests.fake_ray.serve import FakeServe
from tests.integration.reconcilers.world import World, label, name_of

NODE = "node"
"""Templates name it, since only a Pod that has a node is terminating before it is gone."""
POD_NETWORK = IPv4Network("10.244.0.0/14")
"""Routed to loopback. Kubernetes lists no endpoint that has a loopback address."""

_ADDRESSES = map(str, POD_NETWORK.hosts())
_SERVE_PORT = 8000
_BUILD_SECONDS = 0.2

type Chore = Callable[[], Awaitable[object]]


class NotYet(Exception):
    """The chore is tried again in the next round."""


class Ray:
    """On one head Pod. Its first Serve config takes a moment to build."""

    def __init__(self, cluster: str, address: str, token: str) -> None:
        self.cluster, self.serve = cluster, FakeServe(address)
        self.dashboard = FakeDashboard(self.serve, token=token, ip=address)
        self.jobs = self.dashboard.jobs
        self.servers = AsyncExitStack()
        self.serve.building = True
        self._built_at: float | None = None

    def build(self) -> None:
        if self.serve.config:
            self._built_at = self._built_at or time.monotonic() + _BUILD_SECONDS
            self.serve.building = time.monotonic() < self._built_at

    @property
    def serves(self) -> bool:
        details = self.serve.details()
        statuses = {each["status"] for each in details["applications"].values()}
        return statuses == {"RUNNING"} and details["target_capacity"] != 0

    def follow(self, order: Manifest) -> int | None:
        """Does what the submitter's program does. Returns its exit code, once it has one."""
        job_id = order["body"]["submission_id"]
        permit = permit_path(order["ticket"], self.dashboard.session).rpartition("/")[2]
        if job_id not in self.jobs.known and permit in self.jobs.packages:
            self.jobs.start(job_id, **order["body"])
        status = self.jobs.known.get(job_id, {}).get("status")
        return int(status == "FAILED" and order["exits_as_job"]) if status in ENDED else None


class Nodes:
    def __init__(self, world: World, wire: Wire, mirror: Mirror) -> None:
        self.rays: dict[str, Ray] = {}
        """Those that run, by the UID of their Pod."""
        self.serving_since: dict[str, int] = {}
        """By cluster: a revision that had been reached when its Ray first served."""
        self.has_erased_redis = False
        self._world, self._wire, self._history, self._mirror = world, wire, wire.history, mirror
        self._ended: list[Ray] = []
        self._orders: dict[str, Manifest] = {}
        self._done: set[tuple[str, object]] = set()

    @property
    def runs(self) -> list[str]:
        """The id of each job that any Ray ever started."""
        return [run["submission_id"] for ray in (*self._ended, *self.rays.values()) for run in ray.jobs.runs]

    async def aclose(self) -> None:
        for uid in list(self.rays):
            await self._stop_ray(uid)

    async def tend(self) -> None:
        for uid, ray in list(self.rays.items()):
            pod = self._history.objects.get(uid)
            if pod is None or is_deleting(pod) or pod["status"]["phase"] == "Failed":
                await self._stop_ray(uid)
            ray.build()
            self._note_serving(ray)
        await together([self._do(key, chore) for key, chore in self._chores() if key not in self._done])

    def _note_serving(self, ray: Ray) -> None:
        if ray.cluster not in self.serving_since and ray.serves:
            self.serving_since[ray.cluster] = self._mirror.revision

    def _chores(self) -> Iterator[tuple[tuple[str, object], Chore]]:
        for pod in filter(owner_of, self._history.of(PODS)):
            uid = uid_of(pod)
            if is_deleting(pod):
                remove = partial(self._world.client.delete, PODS, key_of(pod), uid, grace_seconds=0)
                yield (uid, "remove"), remove
                continue
            yield (uid, "start"), partial(self._start, pod)
            if (code := self._submit(pod)) is not None:
                yield (uid, "exit"), partial(self._world.set_pod_status, pod, **_submitter_ended(pod, code))
        for kind in (GATEWAYS, HTTP_ROUTES):
            for each in self._history.of(kind):
                patch = {"status": approving_status(kind, each)}
                accept = partial(self._world.patch, kind, name_of(each), patch, "status")
                yield (uid_of(each), each["metadata"]["generation"]), accept

    async def _do(self, key: tuple[str, object], chore: Chore) -> None:
        with suppress(NotYet, Unreachable):
            with suppress(NotFound):
                await chore()
            self._done.add(key)

    async def _start(self, pod: Manifest) -> None:
        role, uid, containers = label(pod, labels.NODE_TYPE), uid_of(pod), pod["spec"]["containers"]
        if role == labels.REDIS_CLEANUP:
            self.has_erased_redis = True
            await self._world.set_pod_status(pod, phase="Succeeded")
            return
        if role == labels.HEAD and uid not in self.rays:
            await self._start_ray(pod)
        address = self.rays[uid].dashboard.ip if role == labels.HEAD else next(_ADDRESSES)
        status = ready_status(containers[0]["name"], address)
        await self._world.set_pod_status(pod, **status, podIPs=[{"ip": address}])
        for container in containers:
            if container["name"] == SUBMITTER_CONTAINER:
                self._orders[uid] = json.loads("".join(container["args"][2:]).replace("$$", "$"))

    async def _start_ray(self, pod: Manifest) -> None:
        source = next(token_sources(pod))
        if not (secret := await self._world.find(SECRETS, source.name)):
            raise NotYet
        token = base64.b64decode(secret["data"][source.key]).decode()
        ray = self.rays[uid_of(pod)] = Ray(label(pod, labels.CLUSTER), next(_ADDRESSES), token)

        async def before_ray(request, handler):
            # The operator is about to learn of it, maybe before the next round of `tend`.
            self._note_serving(ray)
            return await self._wire.before_ray(request, handler)

        ray.dashboard.fault = before_ray
        await ray.servers.enter_async_context(ray.dashboard)
        if label(pod, labels.SERVE):
            await ray.servers.enter_async_context(ray.serve.node(ray.dashboard.ip, _SERVE_PORT))

    async def _stop_ray(self, uid: str) -> None:
        self._ended.append(self.rays.pop(uid))
        await self._ended[-1].servers.aclose()

    def _submit(self, pod: Manifest) -> int | None:
        cluster = label(pod, labels.SUBMITS_TO) or label(pod, labels.CLUSTER)
        ray = next((each for each in self.rays.values() if each.cluster == cluster), None)
        order = self._orders.get(uid_of(pod))
        return ray.follow(order) if ray and order else None


def _submitter_ended(pod: Manifest, code: int) -> Manifest:
    if label(pod, labels.NODE_TYPE) != labels.HEAD:
        return {"phase": "Failed" if code else "Succeeded"}
    running = ready_status(pod["spec"]["containers"][0]["name"], "")["containerStatuses"]
    ended = {"name": SUBMITTER_CONTAINER, "state": {"terminated": {"exitCode": code}}}
    return {"containerStatuses": [*running, ended], "conditions": [{"type": "Ready", "status": "False"}]}
