"""Incremental upgrades, against the Gateway API's kinds and a stand-in for their controller."""

import asyncio
from contextlib import suppress
from itertools import groupby

import pytest

from raycontroller.api import labels
from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.api.resources import RAY_CLUSTERS, RAY_SERVICES
from raycontroller.informers.collection import Collection
from raycontroller.kube.errors import KubeError
from raycontroller.kube.resources import GATEWAYS, HTTP_ROUTES, SERVICES, Resource
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.rayservice import traffic
from raycontroller.reconcilers.rayservice.roles import Roles
from tests.fake_ray.dashboard import answer
from tests.integration.reconcilers.rayservice.conftest import ACTIVE, PENDING
from tests.integration.reconcilers.rayservice.fleet import SERVE_PORT
from tests.integration.reconcilers.world import install_kind, names, until
from tests.service_specs import application, incremental, serve_config
from tests.specs import worker_group

GATEWAY, ROUTE = "demo-gateway", "demo-httproute"


@pytest.fixture(scope="module", autouse=True)
def gateway_kinds(control_plane):
    with install_kind(control_plane, GATEWAYS), install_kind(control_plane, HTTP_ROUTES):
        yield


class Gateway:
    """Accepts whatever it is given, while it `works`, and notes each state of the upgrade."""

    def __init__(self, world):
        self._world, self._seen = world, []
        self.works = self.resolves = True
        self._services = Collection(world.client, RAY_SERVICES, RayObject, namespaces=[world.namespace])
        self._services.store.subscribe(lambda change: self._seen.append(Roles.of(change.sides()[-1].status)))

    @property
    def splits(self):
        """The capacities of the active and the pending cluster, and the pending one's traffic."""
        seen = (
            (each.split.active, each.split.pending, each.split.traffic)
            for each in self._seen
            if each.upgrading
        )
        return [split for split, _ in groupby(seen)]

    async def weights(self, *wanted):
        def has_them(route):
            backends = route["spec"]["rules"][0]["backendRefs"]
            return [(each["name"].removesuffix("-serve-svc"), each["weight"]) for each in backends] == list(
                wanted
            )

        return await self._world.where(HTTP_ROUTES, ROUTE, has_them)

    async def run(self):
        await asyncio.gather(self._services.run(), self._services.fill(), self._accept())

    async def _accept(self):
        while not await asyncio.sleep(0.1):
            with suppress(KubeError):
                gateway = await self._world.client.get(GATEWAYS, self._world.key(GATEWAY))
                await self._report(GATEWAYS, gateway, self._conditions(gateway, "Accepted", "Programmed"))
                route = await self._world.client.get(HTTP_ROUTES, self._world.key(ROUTE))
                parent = {
                    "parentRef": route["spec"]["parentRefs"][0],
                    "controllerName": "example.com/gateway",
                }
                parent |= self._conditions(route, "Accepted", "ResolvedRefs")
                await self._report(HTTP_ROUTES, route, {"parents": [parent]})

    def _conditions(self, found, *types):
        common = {
            "reason": "Tested",
            "message": "as the test says",
            "observedGeneration": found["metadata"]["generation"],
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }
        truth = {each: self.works and (self.resolves or each != "ResolvedRefs") for each in types}
        return {"conditions": [{"type": each, "status": str(truth[each]), **common} for each in types]}

    async def _report(self, resource, found, status):
        if found.get("status") != status:
            await self._world.patch(resource, found["metadata"]["name"], {"status": status}, "status")


@pytest.fixture
async def gateway(world):
    gateway = Gateway(world)
    task = asyncio.create_task(gateway.run())
    yield gateway
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


def capacities(ray):
    return [put.get("target_capacity") for put in ray.serve.puts]


async def test_capacity_and_traffic_move_in_steps_and_then_all_is_quiet(
    demo, world, fleet, gateway, operator
):
    old = await demo.run(upgradeStrategy=incremental(), cluster={"workers": [worker_group(replicas=1)]})
    route = await gateway.weights((old, 100))
    assert route["spec"]["rules"][0]["backendRefs"][0]["port"] == SERVE_PORT
    await world.patch(GATEWAYS, GATEWAY, {"metadata": {"annotations": {"theirs": "kept"}}})

    await demo.upgrade(serveConfigV2=serve_config(application("models:new"), target_capacity=10))
    new = await demo.cluster(PENDING)
    await gateway.weights((old, 50), (new, 50))
    await operator.start()
    await gateway.weights((new, 100))
    await demo.serves_from(new, "demo-head-svc")
    await until(lambda: capacities(fleet.rays[new]) == [0, 50, 100, None])
    assert gateway.splits == [
        *((100, 0, 0), (100, 50, 0), (100, 50, 50), (50, 50, 50)),
        *((50, 100, 50), (50, 100, 100), (0, 100, 100)),
    ]
    assert capacities(fleet.rays[old])[:2] == [None, 50]
    assert "models:new" not in str(fleet.rays[old].serve.puts)
    assert (await world.get(RAY_CLUSTERS, new))["spec"]["workerGroupSpecs"][0]["replicas"] == 0
    await world.events("UpdatedServeTargetCapacity")

    await operator.settle()
    writes, active = operator.writes, (await demo.get())["status"][ACTIVE]
    assert (active["targetCapacity"], active["trafficRoutedPercent"]) == (100, 100)
    await operator.start()
    await operator.settle()
    assert operator.writes == writes
    assert (await world.get(GATEWAYS, GATEWAY))["metadata"]["annotations"]["theirs"] == "kept"
    backend = await demo.serves_from(new, f"{new}-serve-svc")
    assert backend["metadata"]["ownerReferences"][0]["name"] == new
    assert await world.find(SERVICES, "demo-serve-svc") is None

    await demo.set("/spec/suspend", True)
    await demo.condition("Suspended")
    assert (await world.list(GATEWAYS), await world.list(HTTP_ROUTES)) == ([], [])


async def held_at_half(demo, gateway):
    strategy = incremental(promotion="Manual", holdAtPercent=50)
    old = await demo.run(upgradeStrategy=strategy, rayClusterDeletionDelaySeconds=0)
    await demo.upgrade(serveConfigV2=serve_config(application("models:new")))
    await demo.condition("AwaitingPromotion")
    new = await demo.cluster(PENDING)
    await gateway.weights((old, 50), (new, 50))
    return old, new


async def test_a_held_upgrade_goes_on_when_promoted_though_the_old_dashboard_is_dead(demo, fleet, gateway):
    old, new = await held_at_half(demo, gateway)
    await demo.status(lambda status: status["numServeEndpoints"] == 2)
    fleet.rays[old].dashboard.fault = answer(500)
    await demo.annotate({labels.PROMOTE: new})
    await gateway.weights((new, 100))
    await demo.world.gone(RAY_CLUSTERS, old)


async def test_a_revert_moves_traffic_back_and_builds_no_third_cluster(demo, world, fleet, gateway):
    old, new = await held_at_half(demo, gateway)
    gateway.works = False
    await demo.condition("Stalled", reason="GatewayNotReady")
    await demo.upgrade("2.61.0", serveConfigV2=serve_config(application("models:current")))
    await demo.condition("RollbackInProgress", reason="DesiredClusterSpecChanged")
    await gateway.weights((old, 100), (new, 0))
    gateway.works = True
    await gateway.weights((old, 100))
    await demo.lacks("RollbackInProgress")
    await world.gone(RAY_CLUSTERS, new)
    assert gateway.splits[-3:] == [(100, 50, 50), (100, 50, 0), (100, 0, 0)]
    assert "models:current" in str(fleet.rays[old].serve.config)
    assert "models:current" not in str(fleet.rays[new].serve.puts)
    assert await demo.clusters() == {old}


async def test_the_pending_cluster_takes_over_from_an_active_one_that_is_gone(demo, world, gateway):
    old, new = await held_at_half(demo, gateway)
    await world.delete(RAY_CLUSTERS, old)
    await world.events("RollbackImpossible")
    await gateway.weights((new, 100))
    assert await demo.cluster(ACTIVE, other_than=old) == new


async def test_a_change_of_strategy_swaps_the_way_in_only_when_the_new_one_works(demo, world, gateway):
    gateway.works = False
    name = await demo.run(cluster={"enableInTreeAutoscaling": True})
    await demo.set("/spec/upgradeStrategy", incremental())
    await demo.says("Stalled", "is not Accepted: as the test says")
    await demo.serves_from(name)
    gateway.works, gateway.resolves = True, False
    await demo.says("Stalled", f"{ROUTE} is not ResolvedRefs")
    await demo.serves_from(name)
    gateway.resolves = True
    await world.gone(SERVICES, "demo-serve-svc")

    await demo.set("/spec/upgradeStrategy", {"type": "NewCluster"})
    await world.gone(SERVICES, f"{name}-serve-svc")
    assert names(await world.list(SERVICES)) == {"demo-serve-svc", "demo-head-svc", f"{name}-head-svc"}
    assert (await world.list(GATEWAYS), await world.list(HTTP_ROUTES)) == ([], [])


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_suspension_removes_a_gateway_that_has_no_backend(demo, world, operator, restarts):
    await demo.create(upgradeStrategy=incremental())
    name = await demo.cluster(PENDING)
    await until(lambda: world.find(GATEWAYS, GATEWAY))
    await demo.annotate({labels.PAUSED: "true"})
    await operator.settle()
    await world.delete(RAY_CLUSTERS, name)
    await world.gone(SERVICES, f"{name}-serve-svc")
    if restarts:
        await operator.start()
    patch = {"metadata": {"annotations": {labels.PAUSED: None}}, "spec": {"suspend": True}}
    await world.patch(RAY_SERVICES, "demo", patch)
    await demo.condition("Suspended")
    assert await world.list(GATEWAYS) == []


async def test_a_missing_kind_or_right_becomes_a_condition(demo, operator, monkeypatch):
    monkeypatch.setattr(traffic, "GATEWAYS", Resource("absent.example.com/v1", "Gateway", "gateways"))
    await operator.start()
    await demo.create(upgradeStrategy=incremental())
    assert GATEWAY in (await demo.condition("Stalled", reason="FailedToCreateGateway"))["message"]


async def test_without_its_gate_the_strategy_is_none(demo, world, operator):
    await operator.start(gates=DEFAULT_GATES - {Gate.RAY_SERVICE_INCREMENTAL_UPGRADE})
    await demo.serves_from(await demo.run(upgradeStrategy=incremental()))
    await demo.upgrade()
    await demo.condition("Stalled", reason="UpgradeDisabled")
    assert await world.list(GATEWAYS) == []
