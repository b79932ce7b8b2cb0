"""Times the API server's get, list and create beside the same calls made straight to Kubernetes.

"Same calls" are all the requests that the reply takes, Events and Ingresses included, with as many at once as
their order allows. "Object only" is the one request for the RayService itself. All three ways use TLS and a
token, and take turns. It needs no root, and a machine that does nothing else.
"""

import argparse
import asyncio
import itertools
import socket
import ssl
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import aiohttp
import orjson
import trustme
import uvloop

from e2e.bench.contenders import PROGRAM, Process
from e2e.sandbox.cache import progress
from e2e.sandbox.control_plane import ControlPlane
from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.processes import Server
from tests import api_bodies as bodies

SIZES = {"small": 10, "medium": 200, "large": 1000}
CALLERS = (1, 32)
# Kubernetes alone needs most of a minute for this row on two cores.
LONGEST = ("list 1,000", 32)
HEADING = "| Call | Callers | Ours, ms | Same calls, ms | Object only, ms | To same calls | To object only |"

Step = Callable[[], Awaitable[object]]


class Ways(NamedTuple):
    ours: Step
    same_calls: Step
    object_only: Step


@dataclass(frozen=True)
class Endpoint:
    session: aiohttp.ClientSession
    url: str

    async def __call__(self, path: str, body: object = None, method: str = "") -> bytes:
        method = method or ("POST" if body else "GET")
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data = orjson.dumps(body) if body else None
        async with self.session.request(
            method, self.url + path, data=data, headers={"Content-Type": content_type}
        ) as reply:
            answer = await reply.read()
            assert reply.ok, answer
            return answer


@dataclass(frozen=True)
class Paths:
    namespace: str

    def __call__(self, group: str, rest: str) -> str:
        return f"{group}/namespaces/{self.namespace}/{rest}"

    def services(self, name: str = "") -> str:
        return self("/apis/ray.io/v1", f"rayservices/{name}".rstrip("/"))

    def events(self, *terms: str) -> str:
        selector = ",".join(f"regarding.{term}" for term in ("apiVersion=ray.io/v1", *terms))
        return self("/apis/events.k8s.io/v1", f"events?fieldSelector={selector}")


def renamed(manifest: dict[str, Any], name: str) -> dict[str, Any]:
    return manifest | {"metadata": {"name": name, "labels": manifest["metadata"]["labels"]}}


async def fill(api: Endpoint, kube: Endpoint, at: Paths, count: int) -> dict[str, Any]:
    """Each service gets an active cluster and one Event. Returns a manifest to copy."""
    await kube("/api/v1/namespaces", {"metadata": {"name": at.namespace}})
    await api(at("/apis/v1", "compute_templates"), bodies.template())
    await api(at("/apis/v1", "services"), bodies.service("model"))
    model = orjson.loads(await kube(at.services("model")))
    await kube(at.services("model"), method="DELETE")
    applications = {"shop": {"status": "RUNNING", "serveDeploymentStatuses": {"Tea": {"status": "HEALTHY"}}}}
    event = dict.fromkeys(("reportingController", "reportingInstance", "action", "reason", "note"), "bench")
    event |= {"type": "Normal", "eventTime": "2026-01-01T00:00:00.000000Z"}

    async def add(names: Iterator[str]) -> None:
        for name in names:
            await kube(at.services(), renamed(model, name))
            active = {"rayClusterName": f"{name}-abcde", "applicationStatuses": applications}
            await kube(at.services(f"{name}/status"), {"status": {"activeServiceStatus": active}}, "PATCH")
            about = {"apiVersion": "ray.io/v1", "kind": "RayService", "namespace": at.namespace, "name": name}
            await kube(
                at("/apis/events.k8s.io/v1", "events"),
                event | {"metadata": {"name": name}, "regarding": about},
            )

    names = (f"s{number}" for number in range(count))
    await asyncio.gather(*(add(names) for _ in range(8)))
    return model


def reads(api: Endpoint, kube: Endpoint, at: Paths) -> dict[str, Ways]:
    one, ingresses = at.services("s1"), at("/apis/networking.k8s.io/v1", "ingresses")
    every = at.services() + "?labelSelector=app.kubernetes.io/managed-by=kuberay-apiserver"

    async def get() -> None:
        await asyncio.gather(kube(one), kube(at.events("kind=RayService", "name=s1")))
        await asyncio.gather(kube(ingresses), kube(at.events("kind=RayCluster", "name=s1-abcde")))

    async def list_() -> None:
        await asyncio.gather(kube(every), kube(at.events()))
        await kube(ingresses)

    return {
        "get 1 of": Ways(partial(api, at("/apis/v1", "services/s1")), get, partial(kube, one)),
        "list": Ways(partial(api, at("/apis/v1", "services")), list_, partial(kube, every)),
    }


def creates(api: Endpoint, kube: Endpoint, at: Paths, model: dict[str, Any]) -> Ways:
    names = (f"s{number}" for number in itertools.count())

    async def bare() -> None:
        await kube(at.services(), renamed(model, next(names)))

    async def same() -> None:
        await kube(at("/api/v1", "configmaps/small"))
        await bare()

    return Ways(lambda: api(at("/apis/v1", "services"), bodies.service(next(names))), same, bare)


async def medians(ways: Ways, callers: int, seconds: float) -> list[float]:
    """The ways take turns, one call for each caller at a time, until `seconds` have passed."""

    async def timed(step: Step) -> float:
        began = time.perf_counter()
        await step()
        return time.perf_counter() - began

    samples: list[list[float]] = [[] for _ in ways]
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        for step, taken in zip(ways, samples, strict=True):
            taken += await asyncio.gather(*(timed(step) for _ in range(callers)))
    return [median(taken) for taken in samples]


async def measure(
    plane: ControlPlane, url: str, trust: ssl.SSLContext, seconds: float, everything: bool
) -> None:
    plane.kubectl("create", "serviceaccount", "bench")
    plane.kubectl(
        "create",
        "clusterrolebinding",
        "bench",
        "--clusterrole=cluster-admin",
        "--serviceaccount=default:bench",
    )
    headers = {
        "Authorization": f"Bearer {plane.service_account_token('default', 'bench')}",
        "Accept-Encoding": "identity",
    }
    async with aiohttp.ClientSession(
        headers=headers, connector=aiohttp.TCPConnector(ssl=trust, limit=0)
    ) as session:
        api, kube = Endpoint(session, url), Endpoint(session, plane.url)
        progress("Storing the services")
        cases = {}
        for namespace, count in SIZES.items():
            await fill(api, kube, Paths(namespace), count)
            cases |= {f"{verb} {count:,}": ways for verb, ways in reads(api, kube, Paths(namespace)).items()}
        cases["create"] = creates(api, kube, Paths("new"), await fill(api, kube, Paths("new"), 0))

        print(HEADING)
        print("|---" * 7 + "|")
        for (name, ways), callers in itertools.product(cases.items(), CALLERS):
            if (name, callers) == LONGEST and not everything:
                continue
            ours, same, bare = await medians(ways, callers, seconds)
            times = " | ".join(f"{each * 1000:,.1f}" for each in (ours, same, bare))
            print(f"| {name} | {callers} | {times} | {ours / same:.2f} | {ours / bare:.2f} |", flush=True)


def start_api_server(plane: ControlPlane, trust: ssl.SSLContext) -> tuple[Server, str]:
    """It ends with the control plane."""
    authority = trustme.CA()
    authority.configure_trust(trust)
    pair = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    for name in ("tls.crt", "tls.key"):
        pair.write_to_path(plane.directory / name)
    with socket.create_server(("127.0.0.1", 0)) as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"
    server = plane.launch(PROGRAM, "apiserver", f"--address={address}", f"--cert-dir={plane.directory}")
    server.wait_until(lambda: "Listening" in server.log.read_text())
    return server, f"https://{address}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=2, help="for each row of the table")
    parser.add_argument("--everything", action="store_true", help="also 32 callers who each list 1,000")
    options = parser.parse_args()
    with ControlPlane(crds=CHECKOUT / "config" / "crd") as plane:
        trust = ssl.create_default_context(cafile=plane.ca_file)
        server, url = start_api_server(plane, trust)
        uvloop.run(measure(plane, url, trust, options.seconds, options.everything))
        print(f"\nThe API server's peak memory: {int(Process(server).mebibytes('VmHWM'))} MiB")


if __name__ == "__main__":
    main()
