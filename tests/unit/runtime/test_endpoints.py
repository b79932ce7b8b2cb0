import pytest
from aiohttp.test_utils import make_mocked_request

from raycontroller.runtime.endpoints import metrics_handler


@pytest.mark.parametrize(("agent", "has_series"), [("Prometheus/3.0.0", True), ("kube-probe/1.34", False)])
async def test_a_probe_of_the_metrics_costs_no_rendering(agent, has_series):
    reply = await metrics_handler()(make_mocked_request("GET", "/metrics", {"User-Agent": agent}))
    assert (reply.status, b"# TYPE" in reply.body) == (200, has_series)
