"""A leader may be paused while it connects, and wake up without its Lease."""

from contextlib import aclosing

import aiohttp
import pytest

from raycontroller.dashboard.transport import Call, Direct, Head
from raycontroller.kube.objects import Key
from raycontroller.kube.resources import CONFIG_MAPS
from raycontroller.runtime.election import LeaseLost
from tests.fake_ray.dashboard import FakeDashboard
from tests.unit.kube.scripted import answer, config_map, scripted


@pytest.fixture
def check(monkeypatch):
    """Passes until a connection has been made."""
    connect, connections = aiohttp.TCPConnector.connect, []

    async def connect_and_tell(*arguments, **options):
        connections.append(await connect(*arguments, **options))
        return connections[-1]

    def check():
        if connections:
            raise LeaseLost

    monkeypatch.setattr(aiohttp.TCPConnector, "connect", connect_and_tell)
    return check


async def test_a_lease_that_ends_while_connecting_stops_a_write_to_kubernetes(tmp_path, check):
    async with scripted(tmp_path, answer({})) as (client, script):
        client.before_write = check
        with pytest.raises(LeaseLost):
            await client.create(CONFIG_MAPS, config_map("one"))
        await client.get(CONFIG_MAPS, Key("a", "one"))
    assert [request.method for request in script.requests] == ["GET"]


async def test_a_write_without_the_lease_is_refused_before_it_connects(monkeypatch):
    def refuse():
        raise LeaseLost

    monkeypatch.setattr(aiohttp.TCPConnector, "connect", lambda *_, **__: pytest.fail("it connected"))
    async with aclosing(Direct(refuse)) as transport:
        head = Head(Key("a", "head"), "uid", "127.0.0.1", 8265)
        with pytest.raises(LeaseLost):
            await transport.exchange(head, Call("POST", "/api/jobs/", 30, 1000, b"{}"))


async def test_a_lease_that_ends_while_connecting_stops_a_write_to_ray(check):
    async with FakeDashboard() as ray, aclosing(Direct(check)) as transport:
        head = Head(Key("a", "head"), "uid", ray.ip, ray.port)
        with pytest.raises(LeaseLost):
            await transport.exchange(head, Call("POST", "/api/jobs/", 30, 1000, b"{}"))
        await transport.exchange(head, Call("GET", "/api/jobs/", 30, 1000))
    assert [method for method, _, _ in ray.requests] == ["GET"]
