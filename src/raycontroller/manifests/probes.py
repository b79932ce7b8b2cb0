"""Probes of the Ray container. Ray answers these paths without a token, in every version."""

from raycontroller.api.raycluster import GroupSpec, WorkerGroupSpec
from raycontroller.kube.objects import Manifest
from raycontroller.manifests import ports
from raycontroller.manifests.cluster import Cluster

PROBES = ("startupProbe", "livenessProbe", "readinessProbe")

_RAYLET_HEALTH = "/api/local_raylet_healthz"
# From Ray 2.53. It checks the raylet and, on the head only, the GCS.
_NODE_HEALTH = "/api/healthz"

_PERIOD = 5
_LIVENESS_FAILURES = 120
_START_ALLOWANCE = 30

# A probe can make one HTTP request only. Bash can make two, and needs no client in the image.
# Ray 2.46's dashboard answers 500 to a request without a User-Agent.
_GET = (
    'get() { code=; exec 3<>"/dev/tcp/localhost/$1" && '
    r"""printf 'GET %s HTTP/1.0\r\nHost: localhost\r\nUser-Agent: probe\r\n\r\n' "$2" >&3 && """
    'read -r -t 10 _ code _ <&3 && [ "$code" = 200 ] || { echo "$2 answered ${code:-nothing}"; false; }; }'
)


def missing_probes(cluster: Cluster, group: GroupSpec) -> Manifest:
    """The probes to add to those that the template has."""
    worker = isinstance(group, WorkerGroupSpec)
    timing = {"timeoutSeconds": 2 if worker else 5, "periodSeconds": _PERIOD, "successThreshold": 1}
    health = _health_check(cluster, group) | timing
    probes = {
        "livenessProbe": health | {"failureThreshold": _LIVENESS_FAILURES},
        "readinessProbe": health | {"failureThreshold": 10},
    }
    if worker and cluster.serves:
        serving = _bash(
            f"get {ports.AGENT.of(group)} {_RAYLET_HEALTH} && get {ports.serve_port(group)} /-/healthz"
        )
        probes["readinessProbe"] = serving | timing | {"failureThreshold": 1}

    if group.ray_container.keys().isdisjoint(PROBES):
        # The kubelet checks readiness as soon as this passes, and then never runs it again.
        patience = _START_ALLOWANCE + _LIVENESS_FAILURES * _PERIOD
        probes["startupProbe"] = health | {"periodSeconds": 1, "failureThreshold": patience}
    else:
        probes["livenessProbe"]["initialDelaySeconds"] = _START_ALLOWANCE
    return {name: probe for name, probe in probes.items() if name not in group.ray_container}


def _health_check(cluster: Cluster, group: GroupSpec) -> Manifest:
    agent = ports.AGENT.of(group)
    if isinstance(group, WorkerGroupSpec):
        return _http(agent, _RAYLET_HEALTH)
    # The image's tag must confirm `rayVersion`, since an older Ray would never pass this probe.
    tag = group.ray_container.get("image", "").partition("@")[0].rpartition(":")[2]
    if cluster.spec.ray_at_least(2, 53) and cluster.spec.ray_version in tag:
        return _http(agent, _NODE_HEALTH)
    older = f"get {agent} {_RAYLET_HEALTH}"
    if group.params.get("include-dashboard", "").lower() != "false":
        older += f" && get {ports.DASHBOARD.of(group)} /api/gcs_healthz"
    return _bash(f'get {agent} {_NODE_HEALTH} || {{ [ "$code" = 404 ] && {older}; }}')


def _http(port: int, path: str) -> Manifest:
    return {"httpGet": {"path": path, "port": port}}


def _bash(requests: str) -> Manifest:
    return {"exec": {"command": ["bash", "-c", f"{_GET}; {requests}"]}}
