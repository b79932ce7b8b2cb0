"""A stand-in for one head's dashboard, for faults that real Ray does not show on demand.

e2e/scenarios/test_rayjob.py holds it against the real one.
"""

import asyncio
import random
import uuid

from aiohttp import web

from tests.fake_ray.jobs import FakeJobs

PORT = 8265
PUBLIC = ("/api/authentication_mode", "/api/gcs_healthz")


def loopback_address():
    """All of 127/8 is this machine, so each fake head can have Ray's own port."""
    return "127." + ".".join(str(random.SystemRandom().randint(1, 254)) for _ in range(3))


class FakeDashboard:
    """Use it with `async with`, and give the head Pod its `ip`.

    Each of `apis` is an object with `routes()`, and with `forget()` for when the session ends.
    """

    def __init__(self, *apis, token=None, has_auth_route=True, ip=None, port=PORT):
        self.ip, self.port = ip or loopback_address(), port
        self.token = token
        """None turns authentication off."""
        self.has_auth_route = has_auth_route
        """False is Ray before 2.52."""
        self.version = "2.61.0"
        self.jobs = FakeJobs()
        self.apis = [self.jobs, *apis]
        self.session = _new_session()
        self.requests = []
        """The method, path and headers of each."""
        self.fault = None
        """A middleware, `async (request, handler)`, that takes every request while it is set."""

    def restart(self):
        """As a head without fault tolerance does."""
        self.session = _new_session()
        for api in self.apis:
            api.forget()

    def count(self, method, prefix="/"):
        return sum(each[0] == method and each[1].startswith(prefix) for each in self.requests)

    async def __aenter__(self):
        app = web.Application(middlewares=[self._record, self._authenticate], client_max_size=100 * 2**20)
        app.add_routes([web.get("/api/version", self._version), web.get("/api/gcs_healthz", self._health)])
        if self.has_auth_route:
            app.add_routes([web.get("/api/authentication_mode", self._mode)])
        for api in self.apis:
            app.add_routes(api.routes())
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, self.ip, self.port).start()
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    @web.middleware
    async def _record(self, request, handler):
        self.requests.append((request.method, request.path, request.headers))
        if "User-Agent" not in request.headers:
            return web.Response(status=500)  # As Ray 2.46 does.
        return await (self.fault(request, handler) if self.fault else handler(request))

    @web.middleware
    async def _authenticate(self, request, handler):
        given = request.headers.get("Authorization") or request.headers.get("X-Ray-Authorization")
        if self.token is None:
            if given and self.has_auth_route:
                return web.Response(status=401, text="Authentication is off")
        elif request.path not in PUBLIC and given != f"Bearer {self.token}":
            return web.Response(status=403 if given else 401, text="No valid token")
        return await handler(request)

    async def _mode(self, request):
        return web.json_response({"authentication_mode": "disabled" if self.token is None else "token"})

    async def _version(self, request):
        return web.json_response({"version": "4", "ray_version": self.version, "session_name": self.session})

    async def _health(self, request):
        return web.Response(text="success")


def _new_session():
    return f"session_{uuid.uuid4().hex}"


# Faults.


async def hang(request, handler):
    await asyncio.Future()


def answer(status=200, text="", **options):
    async def fault(request, handler):
        return web.Response(status=status, text=text, **options)

    return fault


async def endless(request, handler):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(bytes(2**16))
        await asyncio.sleep(0)


async def lose_reply(request, handler):
    """The request takes effect, and then the connection drops."""
    response = await handler(request)
    request.transport.abort()
    return response


def only(method, fault):
    async def filtered(request, handler):
        return await (fault(request, handler) if request.method == method else handler(request))

    return filtered
