"""The ports that Ray listens on, and those that the head Service offers."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from raycontroller.api.raycluster import GroupSpec, HeadGroupSpec
from raycontroller.kube.objects import Manifest


class Port(NamedTuple):
    name: str
    param: str
    default: int

    def of(self, group: GroupSpec) -> int:
        return self.custom(group) or self.default

    def custom(self, group: GroupSpec) -> int | None:
        """The number that the group's params give, directly or through a variable of its template."""
        text = group.params.get(self.param, "").strip("'\" ")
        if reference := re.fullmatch(r"\$[{(]?(\w+)[})]?", text):
            text = group.ray_env.get(reference[1], "").strip()
        return int(text) if re.fullmatch(r"[0-9]{1,5}", text) and 0 < int(text) < 65536 else None


AGENT = Port("dashboard-agent", "dashboard-agent-listen-port", 52365)
CLIENT = Port("client", "ray-client-server-port", 10001)
DASHBOARD = Port("dashboard", "dashboard-port", 8265)
GCS = Port("gcs-server", "port", 6379)
METRICS = Port("metrics", "metrics-export-port", 8080)

SERVE = "serve"
_SERVE_DEFAULT = 8000


def serve_port(group: GroupSpec) -> int:
    """No flag of `ray start` sets it, so only the template can tell."""
    declared = {port.get("name"): port["containerPort"] for port in group.ray_container.get("ports", ())}
    return int(declared.get(SERVE, _SERVE_DEFAULT))


def head_ports(head: HeadGroupSpec) -> list[Manifest]:
    """Service ports for what the head's container declares, corrected by its params."""
    declared = [
        _service_port(port.get("name"), port["containerPort"], port.get("protocol", "TCP"))
        for port in head.ray_container.get("ports", ())
    ]
    usual = [_service_port(port.name, port.default) for port in (CLIENT, DASHBOARD, GCS)]
    offered = {port["name"]: port for port in declared or [*usual, _service_port(SERVE, _SERVE_DEFAULT)]}
    offered.setdefault(METRICS.name, _service_port(METRICS.name, METRICS.default))

    followed = [CLIENT, GCS, METRICS]
    if AGENT.name in offered:
        followed.append(AGENT)
    # A sidecar on the dashboard's offered port is a proxy that guards it, and must not be bypassed.
    if DASHBOARD.name not in offered or offered[DASHBOARD.name]["port"] not in _sidecar_ports(head):
        followed.append(DASHBOARD)
    for port in followed:
        if number := port.custom(head):
            offered[port.name] = _service_port(port.name, number)
    return sorted(_distinct(offered.values()), key=lambda port: port["name"])


def head_service_ports(head: HeadGroupSpec) -> list[Manifest]:
    """The ports of `headService`, then those of the head that clash with none of them."""
    written = (head.head_service or {}).get("spec", {}).get("ports", ())
    named = (
        {"targetPort": port["port"], **port, "name": port.get("name") or f"{port['port']}-port"}
        for port in written
    )
    return _distinct([*named, *head_ports(head)])


def dashboard_service_port(head: HeadGroupSpec) -> Manifest:
    named = (port for port in head_service_ports(head) if port["name"] == DASHBOARD.name)
    return next(named, _service_port(DASHBOARD.name, DASHBOARD.of(head)))


def _sidecar_ports(group: GroupSpec) -> set[int]:
    sidecars = group.pod_spec["containers"][1:]
    return {port["containerPort"] for sidecar in sidecars for port in sidecar.get("ports", ())}


def _service_port(name: str | None, number: int, protocol: str = "TCP") -> Manifest:
    transport = {"appProtocol": "tcp"} if protocol == "TCP" else {"protocol": protocol}
    # The API server fills in a missing target only once, so it would not follow a later edit of the port.
    return {"name": name or f"{number}-port", "port": number, "targetPort": number, **transport}


def _distinct(ports: Iterable[Manifest]) -> list[Manifest]:
    """The API server refuses a Service that repeats a name or a number. The first one stays."""
    kept: list[Manifest] = []
    taken: set[object] = set()
    for port in ports:
        keys = {port["name"], (port["port"], port.get("protocol", "TCP"))}
        if taken.isdisjoint(keys):
            kept.append(port)
            taken |= keys
    return kept
