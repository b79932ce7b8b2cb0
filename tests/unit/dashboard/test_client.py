import asyncio
from contextlib import aclosing

import pytest
from aiohttp import web

from raycontroller.dashboard.client import Dashboard, Refusal
from raycontroller.dashboard.jobs import find_job, stop_job
from raycontroller.dashboard.transport import DashboardError, Direct, ThroughApiServer
from raycontroller.kube.connection import Connection
from raycontroller.kube.credentials import Credentials
from raycontroller.runtime.background import running
from tests.fake_ray import dashboard as faults
from tests.unit.kube.scripted import write_kubeconfig


def tokens_sent(ray):
    return [headers.get("X-Ray-Authorization") for _, _, headers in ray.requests]


async def test_the_mode_is_asked_once_and_before_any_token_is_sent(ray, dashboard):
    await find_job(dashboard, "a")
    await find_job(dashboard, "a")
    assert tokens_sent(ray) == [None, "Bearer s3cret", "Bearer s3cret"]


async def test_a_head_that_comes_back_without_authentication_gets_no_token(ray, dashboard):
    before = await dashboard.session()
    ray.token = None
    ray.restart()
    with pytest.raises(Refusal, match="401"):
        await find_job(dashboard, "a")
    assert await dashboard.session() == ray.session != before


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (faults.hang, "did not answer within 0.2 s"),
        (faults.answer(200, "x" * 2000), "larger than 1,000 bytes"),
        (faults.endless, "larger than 1,000 bytes"),
        (faults.lose_reply, "broke off"),
        (
            faults.answer(500, "Traceback\nError: Bearer s3cret is wrong"),
            "500: Error: Bearer <token> is wrong$",
        ),
    ],
)
async def test_every_answer_is_bounded_and_no_error_holds_the_token(ray, dashboard, fault, message):
    await dashboard.session()
    ray.fault = fault
    with pytest.raises(DashboardError, match=message):
        await dashboard.request(
            "GET", "/api/version", timeout=0.2 if fault is faults.hang else 20, max_bytes=1000
        )


@pytest.mark.parametrize(
    "text", ["[]", "<html>", '{"status": "GREAT"}', '{"status": "FAILED", "end_time": 1e30}']
)
async def test_an_answer_that_ray_would_not_give_is_an_error(ray, dashboard, text):
    await dashboard.session()
    ray.fault = faults.answer(200, text)
    with pytest.raises(DashboardError, match="not what Ray would send"):
        await find_job(dashboard, "a")


async def test_a_cancelled_look_for_the_token_does_not_hold_up_the_next(ray, head):
    token, looking = asyncio.Future(), asyncio.Event()

    async def find_token():
        looking.set()
        return await asyncio.shield(token)

    async with aclosing(Direct()) as transport:
        dashboard = Dashboard(head, transport, find_token)
        async with running(dashboard.session()):
            await looking.wait()
        token.set_result("s3cret")
        assert await dashboard.session() == ray.session


async def test_a_redirect_is_not_followed(ray, dashboard):
    await dashboard.session()
    async with faults.FakeDashboard() as other:
        ray.fault = faults.answer(307, headers={"Location": f"http://{other.ip}:{other.port}/api/version"})
        with pytest.raises(Refusal, match="307"):
            await find_job(dashboard, "a")
        assert other.requests == []


async def test_a_put_whose_connection_drops_is_not_sent_again(ray, dashboard):
    ray.fault = faults.only("PUT", faults.lose_reply)
    with pytest.raises(DashboardError):
        await dashboard.request("PUT", "/api/packages/gcs/a", b"")
    assert ray.count("PUT") == 1


@pytest.mark.parametrize("job_id", ["a/../../version", "a?b#c", "..", "é %41"])
async def test_an_id_never_addresses_anything_but_its_job(ray, dashboard, job_id):
    ray.jobs.start("a")
    assert await find_job(dashboard, job_id) is None


@pytest.fixture
async def proxied(ray, head, tmp_path):
    """A client whose API server is the fake, which then needs a fault to answer as one."""
    kubeconfig = write_kubeconfig(tmp_path / "config", f"http://{ray.ip}:{ray.port}")
    async with aclosing(Connection(Credentials(kubeconfig))) as connection:
        yield Dashboard(head, ThroughApiServer(connection), lambda: asyncio.sleep(0, "s3cret"))


async def test_the_proxys_own_not_found_does_not_mean_that_the_job_is_unknown(ray, proxied):
    ray.fault = faults.answer(404, '{"kind":"Status","message":"pods \\"head\\" not found"}')
    with pytest.raises(DashboardError, match="proxy did not reach"):
        await find_job(proxied, "a")


async def test_a_role_that_may_not_post_to_a_pod_goes_through_the_service(ray, proxied):
    async def api_server(request, handler):
        if request.method == "POST" and "/pods/" in request.path:
            return web.Response(status=403, text='{"kind":"Status","message":"cannot create pods/proxy"}')
        return web.json_response({"authentication_mode": "token"})

    ray.fault = api_server
    await stop_job(proxied, "a")
    assert [path for _, path, _ in ray.requests] == [
        "/api/v1/namespaces/team/pods/head:8265/proxy/api/authentication_mode",
        "/api/v1/namespaces/team/pods/head:8265/proxy/api/jobs/a/stop",
        "/api/v1/namespaces/team/services/head-svc:8265/proxy/api/jobs/a/stop",
    ]
    assert tokens_sent(ray)[-1] == "Bearer s3cret"
