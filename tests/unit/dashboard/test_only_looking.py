from contextlib import aclosing

import pytest

from raycontroller.dashboard.client import Dashboard
from raycontroller.dashboard.jobs import find_job, has_permit
from raycontroller.dashboard.transport import DashboardError, Direct, OnlyLooking


@pytest.fixture
async def dashboard(ray, head):
    async def token():
        return ray.token

    async with aclosing(Direct()) as transport:
        yield Dashboard(head, OnlyLooking(transport), token)


async def test_a_job_is_read(ray, dashboard):
    ray.jobs.start("job")
    assert (await find_job(dashboard, "job")).status == "RUNNING"
    assert await dashboard.session() == ray.session


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", "/api/jobs/"),
        ("POST", "/api/jobs/job/stop"),
        ("DELETE", "/api/jobs/job"),
        ("PUT", "/api/serve/applications/"),
        ("GET", "/api/jobs/job/unheard-of"),
    ],
)
async def test_what_is_not_known_to_be_harmless_is_not_sent(ray, dashboard, method, path):
    with pytest.raises(DashboardError, match="dry run"):
        await dashboard.request(method, path)
    assert ray.count(method, path) == 0


async def test_a_package_is_not_asked_for_since_ray_would_keep_it_longer(ray, dashboard):
    assert not await has_permit(dashboard, "/api/packages/gcs/permit.zip")
    assert ray.count("GET", "/api/packages") == 0
