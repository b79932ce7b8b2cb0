"""Ray Serve's API, and the two things that only its nodes can tell."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import batched
from typing import Annotated, Any

from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, FailFast, Field

from raycontroller.dashboard.client import Dashboard, Refusal
from raycontroller.dashboard.transport import Call, DashboardError, Head
from raycontroller.kube.objects import Manifest

# States of applications, deployments, replicas and proxies.
DEPLOY_FAILED = "DEPLOY_FAILED"
DEPLOYING = "DEPLOYING"
HEALTHY = "HEALTHY"
RUNNING = "RUNNING"
UNHEALTHY = "UNHEALTHY"

DEPLOY_TIMEOUT = 120.0
"""The first PUT also waits for Serve to start."""

_APPLICATIONS = "/api/serve/applications/"
_MAX_BYTES = 16 * 2**20
_MAX_MESSAGE = 4000
_HEALTH = Call("GET", "/-/healthz", timeout=2, max_bytes=2**16)
_METRICS = Call("GET", "/metrics", timeout=5, max_bytes=_MAX_BYTES)
_SCRAPES_AT_ONCE = 8
# A proxy reports only as a request begins or ends, and Ray expires gauges. A replica keeps reporting.
_IN_FLIGHT = re.compile(
    rb"^ray_serve_(?:num_ongoing_(?:http|grpc)_requests|replica_processing_queries)\{.*\} 0*[1-9]",
    re.MULTILINE,
)
_KEEPS_GAUGES = Version("2.61")
"""Ray 2.52 shows each report to one scrape only, which may be Prometheus's. This one is known not to."""


def _shorten(message: str) -> str:
    """A traceback says what failed at its start, and why at its end."""
    half = _MAX_MESSAGE // 2
    return message if len(message) <= _MAX_MESSAGE else f"{message[:half]}\n...\n{message[-half:]}"


_Text = Annotated[str, BeforeValidator(lambda value: value or ""), AfterValidator(_shorten)]

type _ToFirstFault[T] = Annotated[T, FailFast()]
"""Validation stops at the first faulty entry. A list of all would be many times the size of the answer."""


class _Answer(BaseModel):
    """Leaves out whatever changes while nothing happens, so that equal answers wake nobody."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Actor(_Answer):
    node_ip: _Text = ""
    node_instance_id: _Text = ""
    """The name of its Pod, in newer versions of Ray."""


class Replica(Actor):
    state: _Text


class Proxy(Actor):
    status: _Text

    @property
    def is_leaving(self) -> bool:
        return self.status in ("DRAINING", "DRAINED")


class _DeploymentConfig(_Answer):
    autoscaling_config: Manifest | None = None


class Deployment(_Answer):
    status: _Text
    message: _Text = ""
    deployment_config: _DeploymentConfig = _DeploymentConfig()
    target_num_replicas: int = 0
    num_running_replicas_at_target_version: int | None = None
    replicas: _ToFirstFault[tuple[Replica, ...]] = ()

    @property
    def autoscaling(self) -> Manifest | None:
        return self.deployment_config.autoscaling_config

    @property
    def running(self) -> list[Replica]:
        return [replica for replica in self.replicas if replica.state == RUNNING]

    @property
    def up_to_date(self) -> int:
        """Running replicas of the latest config. Older versions of Ray do not tell them from the others."""
        reported = self.num_running_replicas_at_target_version
        return len(self.running) if reported is None else min(reported, len(self.running))

    @property
    def needed(self) -> int:
        """The fewest replicas with which it counts as serving."""
        least = (self.autoscaling or {}).get("min_replicas")
        if self.status == HEALTHY or not isinstance(least, int):
            return self.target_num_replicas
        return min(self.target_num_replicas, max(least, 1))


class Application(_Answer):
    status: _Text
    message: _Text = ""
    source: _Text = ""
    last_deployed_time_s: float = 0
    deployed_app_config: Manifest | None = None
    deployments: _ToFirstFault[dict[str, Deployment]] = Field({})

    @property
    def is_building(self) -> bool:
        return self.status == DEPLOYING and not self.deployments

    @property
    def cause(self) -> str:
        """One line on what is wrong."""
        failing = (
            each.message for each in self.deployments.values() if each.status in (DEPLOY_FAILED, UNHEALTHY)
        )
        return (next(failing, "") or self.message).strip().rpartition("\n")[2]


class ServeState(_Answer):
    applications: _ToFirstFault[dict[str, Application]]
    proxies: _ToFirstFault[dict[str, Proxy]] = Field({})
    applied_config_id: _Text = ""
    target_capacity: Annotated[float, Field(ge=0, le=100)] | None = None
    proxy_location: str | None = None
    http_options: Manifest | None = None
    grpc_options: Manifest | None = None

    @property
    def wanted(self) -> dict[str, Application]:
        """The applications of the last config that Ray accepted."""
        return {
            name: application
            for name, application in self.applications.items()
            if application.status != "DELETING" and application.source != "imperative"
        }

    @property
    def last_deployed(self) -> float:
        """Every PUT moves it."""
        return max((each.last_deployed_time_s for each in self.wanted.values()), default=0)


class ConfigRejected(DashboardError):
    """Sending the same config again would not help."""


def application_configs(config: Manifest) -> dict[str, Manifest]:
    """By name. What is malformed is passed over, for Ray to name."""
    written: Any = config.get("applications")
    entries = written if isinstance(written, list) else []
    return {str(each.get("name", "default")): each for each in entries if isinstance(each, dict)}


async def read_serve(dashboard: Dashboard) -> ServeState:
    return await dashboard.get(f"{_APPLICATIONS}?api_type=declarative", ServeState, max_bytes=_MAX_BYTES)


async def deploy(dashboard: Dashboard, config: Manifest) -> None:
    try:
        await dashboard.request("PUT", _APPLICATIONS, config, timeout=DEPLOY_TIMEOUT)
    except Refusal as refusal:
        # Ray gives the same code when it could not reach its own store.
        if refusal.code != 400 or "KVStoreError" in refusal.text:
            raise
        raise ConfigRejected(_reason(refusal.text)) from None


def _reason(text: str) -> str:
    """Without the parts of the config that Ray quotes, which may be secret."""
    unquoted = re.sub(r" ?\[type=\w+, input_value=.*|For further information visit \S+", "", text)
    without_frames = re.split(r"(?m)^  File .*\n(?: .*\n)*", unquoted)[-1]
    return " ".join(without_frames.split())[:1000]


@dataclass(frozen=True, slots=True)
class ProxyIsHealthy:
    """Asks the proxy on the head."""

    port: int

    async def __call__(self, dashboard: Dashboard) -> bool:
        proxy = replace(dashboard.head, port=self.port, service="")
        # The head may be the only endpoint, so one slow answer must not take it out.
        for _ in range(2):
            with suppress(DashboardError):
                return (await dashboard.ask_node(proxy, _HEALTH)).code == 200
        return False


@dataclass(frozen=True, slots=True)
class HasRequestsInFlight:
    """Asks the metrics ports of a cluster's Pods. One that does not answer shows no request."""

    nodes: tuple[Head, ...]
    watch_seconds: int
    """For how long an older Ray must show none."""

    async def __call__(self, dashboard: Dashboard) -> bool:
        for _ in range(0 if await _keeps_gauges(dashboard) else self.watch_seconds):
            if await self._scrape(dashboard):
                return True
            await asyncio.sleep(1)
        return await self._scrape(dashboard)

    async def _scrape(self, dashboard: Dashboard) -> bool:
        async def is_busy(node: Head) -> bool:
            with suppress(DashboardError):
                return bool(
                    _IN_FLIGHT.search((await dashboard.ask_node(node, _METRICS, with_token=True)).body)
                )
            return False

        for batch in batched(self.nodes, _SCRAPES_AT_ONCE, strict=False):
            if any(await asyncio.gather(*map(is_busy, batch))):
                return True
        return False


class _Release(BaseModel):
    ray_version: str = Field(max_length=100)


async def _keeps_gauges(dashboard: Dashboard) -> bool:
    with suppress(DashboardError, InvalidVersion):
        return Version((await dashboard.get("/api/version", _Release)).ray_version) >= _KEEPS_GAUGES
    return False
