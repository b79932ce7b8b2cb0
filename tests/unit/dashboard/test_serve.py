from dataclasses import replace

import pytest

from raycontroller.dashboard.client import Refusal
from raycontroller.dashboard.serve import (
    ConfigRejected,
    HasRequestsInFlight,
    ProxyIsHealthy,
    deploy,
    read_serve,
)
from tests.fake_ray.dashboard import FakeDashboard, answer, only
from tests.fake_ray.serve import FakeServe
from tests.service_specs import application

CONFIG = {"applications": [application()]}
NODE_PORT, CLOSED_PORT = 18000, 18001
FROM_THE_CONTROLLER = (
    "ray::ServeController.apply_config() (pid=1)\n"
    '  File "controller.py", line 1, in apply_config\n'
    "    self.check()\n"
    "ValueError: the tracing config cannot change"
)


@pytest.fixture
def serve():
    return FakeServe()


@pytest.fixture
async def ray(serve):
    async with FakeDashboard(serve, token="s3cret") as fake, serve.node(fake.ip, NODE_PORT):
        yield fake


async def test_answers_are_equal_while_nothing_happens(dashboard):
    await deploy(dashboard, CONFIG)
    assert await read_serve(dashboard) == await read_serve(dashboard)
    assert list((await read_serve(dashboard)).wanted) == ["app"]


async def test_a_rejection_gives_the_reason_and_quotes_nothing(dashboard, ray):
    with pytest.raises(ConfigRejected, match=r"ServeDeploySchema applications.0.import_path Field required$"):
        await deploy(dashboard, {"applications": [{"args": {"key": "hunter2"}}]})
    ray.fault = only("PUT", answer(400, FROM_THE_CONTROLLER))
    with pytest.raises(ConfigRejected, match=r"^ValueError: the tracing config cannot change$"):
        await deploy(dashboard, CONFIG)


async def test_a_store_that_is_down_is_no_fault_of_the_config(dashboard, ray):
    ray.fault = only("PUT", answer(400, "ray.serve._private.storage.kv_store.KVStoreError: 14"))
    with pytest.raises(Refusal):
        await deploy(dashboard, CONFIG)


async def test_a_proxy_is_healthy_only_if_it_says_so(dashboard, serve):
    assert not await ProxyIsHealthy(NODE_PORT)(dashboard)
    serve.accept(CONFIG)
    assert await ProxyIsHealthy(NODE_PORT)(dashboard)
    assert not await ProxyIsHealthy(CLOSED_PORT)(dashboard)


@pytest.mark.parametrize("requests", [0, 1, 10])
@pytest.mark.parametrize("gauge", ["num_ongoing_http_requests", "replica_processing_queries"])
async def test_any_node_can_show_requests_in_flight(dashboard, head, serve, gauge, requests):
    serve.gauge, serve.in_flight = f"ray_serve_{gauge}", requests
    nodes = (*[replace(head, port=CLOSED_PORT)] * 9, replace(head, port=NODE_PORT))
    assert await HasRequestsInFlight(nodes, 0)(dashboard) == bool(requests)


@pytest.mark.parametrize(("version", "is_found"), [("2.52.0", True), ("unknown", True), ("2.61.0", False)])
async def test_an_empty_scrape_means_nothing_on_an_older_ray(dashboard, head, ray, serve, version, is_found):
    ray.version, serve.in_flight, serve.empty_scrapes = version, 1, 1
    assert await HasRequestsInFlight((replace(head, port=NODE_PORT),), 1)(dashboard) == is_found
