import pytest

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.resources import PODS
from raycontroller.kube.selectors import Selector
from tests.integration.reconcilers.world import label, names, until
from tests.specs import ray_cluster


class Demo:
    """One RayCluster of a test."""

    def __init__(self, world, name="demo"):
        self.world, self.name = world, name

    async def create(self, **spec):
        return await self.world.create(RAY_CLUSTERS, ray_cluster(self.name, **spec))

    async def run(self, **spec):
        """Creates it, starts its Pods and waits until it is ready. Returns the Pods."""
        created = await self.create(**spec)
        groups = created["spec"].get("workerGroupSpecs", ())
        pods = await self.pods(1 + sum(group["replicas"] * group["numOfHosts"] for group in groups))
        await self.world.start(*pods)
        await self.condition("Ready")
        return pods

    async def get(self):
        return await self.world.get(RAY_CLUSTERS, self.name)

    async def set(self, path, value):
        return await self.world.set(RAY_CLUSTERS, self.name, path, value)

    async def set_group(self, path, value, index=0):
        return await self.set(f"/spec/workerGroupSpecs/{index}/{path}", value)

    async def status(self, **wanted):
        """Waits until the status has these fields. None stands for an absent one."""

        def has_them(found):
            return all(found["status"].get(key) == value for key, value in wanted.items())

        return (await self.world.where(RAY_CLUSTERS, self.name, has_them))["status"]

    async def condition(self, type_, status="True", reason=None):
        return await self.world.condition(RAY_CLUSTERS, self.name, type_, status, reason)

    async def pods(self, count=None, *, group=None, other_than=()):
        """The Pods by replica index; with `count`, once there are that many and none of `other_than`."""

        async def listed():
            pods = await self.world.list(PODS, Selector(labels.CLUSTER, (self.name,)))
            pods = [pod for pod in pods if group in (None, label(pod, labels.GROUP))]
            assert count in (None, len(pods)), names(pods)
            assert not names(pods) & names(other_than)
            return [sorted(pods, key=lambda pod: int(label(pod, labels.REPLICA_INDEX) or -1))]

        return (await until(listed))[0]

    async def workers(self, count=None, **which):
        return await self.pods(count, **{"group": "workers", **which})

    async def head(self, **which):
        return (await self.pods(1, group="headgroup", **which))[0]


@pytest.fixture
def demo(world, operator):
    return Demo(world)


@pytest.fixture
def other(world, operator):
    return Demo(world, "other")
