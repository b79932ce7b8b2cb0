import asyncio
from contextlib import aclosing

import pytest

from raycontroller.dashboard.client import Dashboard
from raycontroller.dashboard.transport import Direct, Head
from raycontroller.kube.objects import Key
from tests.fake_ray.dashboard import FakeDashboard


@pytest.fixture
async def ray():
    async with FakeDashboard(token="s3cret") as fake:
        yield fake


@pytest.fixture
def head(ray):
    return Head(Key("team", "head"), "uid", ray.ip, ray.port, "head-svc:8265")


@pytest.fixture
async def connect(ray):
    async with aclosing(Direct()) as transport:
        yield lambda head: Dashboard(head, transport, lambda: asyncio.sleep(0, "s3cret"))


@pytest.fixture
def dashboard(connect, head):
    return connect(head)
