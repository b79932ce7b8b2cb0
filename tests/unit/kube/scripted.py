"""An HTTP server that gives the answers it is told to, for what a real API server cannot be made to do."""

import asyncio
import json
from contextlib import aclosing, asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from raycontroller.kube.client import Client
from raycontroller.kube.credentials import Credentials


def write_kubeconfig(path, server, user=None, **cluster):
    config = {
        "clusters": [{"name": "test", "cluster": {"server": server, **cluster}}],
        "users": [{"name": "test", "user": user or {"token": "secret"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.write_text(json.dumps(config))
    return path


def config_map(name, version=1, namespace="a", uid=None, **metadata):
    return {
        "metadata": {
            "namespace": namespace,
            "name": name,
            "uid": uid or f"uid-{name}",
            "resourceVersion": str(version),
            "creationTimestamp": "2026-01-01T00:00:00Z",
            **metadata,
        }
    }


def line(type_, manifest):
    return json.dumps({"type": type_, "object": manifest}).encode() + b"\n"


def answer(body, status=200, **headers):
    async def respond(_):
        return web.json_response(body, status=status, headers=headers)

    return respond


def text(body, status=200, content_type="text/html"):
    async def respond(_):
        return web.Response(text=body, status=status, content_type=content_type)

    return respond


def refusal(code, message="refused", retry_after=None, **status):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return answer({"kind": "Status", "code": code, "message": message, **status}, code, **headers)


async def drop(request):
    request.transport.abort()
    return web.Response()


async def hang(_):
    await asyncio.Event().wait()


def stream(*chunks, then=None):
    """A number among the chunks is a pause."""

    async def respond(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for chunk in chunks:
            await (response.write(chunk) if isinstance(chunk, bytes) else asyncio.sleep(chunk))
            await asyncio.sleep(0.001)
        if then:
            await then(request)
        return response

    return respond


class Script:
    """The last answer repeats."""

    def __init__(self, answers):
        self.answers, self.requests, self.times = answers, [], []

    async def __call__(self, request):
        self.requests.append(request)
        self.times.append(asyncio.get_running_loop().time())
        return await self.answers[min(len(self.requests), len(self.answers)) - 1](request)


@asynccontextmanager
async def scripted(directory, *answers, limits=None):
    script = Script(answers)
    async with RawTestServer(script.__call__) as server:
        kubeconfig = write_kubeconfig(directory / "kubeconfig", str(server.make_url("/")))
        async with aclosing(Client(Credentials(kubeconfig), limits)) as client:
            yield client, script
