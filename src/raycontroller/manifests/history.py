"""The sidecar that uploads a Pod's logs and events for Ray's history server."""

from raycontroller.api import labels
from raycontroller.api.raycluster import GroupSpec, WorkerGroupSpec
from raycontroller.api.raycluster.history import COLLECTOR_CONTAINER
from raycontroller.kube.objects import Manifest
from raycontroller.manifests import ports
from raycontroller.manifests.auth import add_auth
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.containers import (
    LOGS_PATH,
    add_missing,
    append,
    field_variable,
    mount_logs,
    variable,
)
from raycontroller.manifests.metadata import without_empty

_EVENTS_PORT = 8084
_RESOURCES = {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "200m", "memory": "256Mi"}}

_EVENT_TYPES = ",".join(
    (
        "TASK_DEFINITION_EVENT",
        "TASK_LIFECYCLE_EVENT",
        "ACTOR_TASK_DEFINITION_EVENT",
        "TASK_PROFILE_EVENT",
        "DRIVER_JOB_DEFINITION_EVENT",
        "DRIVER_JOB_LIFECYCLE_EVENT",
        "ACTOR_DEFINITION_EVENT",
        "ACTOR_LIFECYCLE_EVENT",
        "NODE_DEFINITION_EVENT",
        "NODE_LIFECYCLE_EVENT",
    )
)
_EXPORT = {
    "RAY_enable_ray_event": "true",
    "RAY_enable_core_worker_ray_event_to_aggregator": "true",
    "RAY_DASHBOARD_AGGREGATOR_AGENT_EVENTS_EXPORT_ADDR": f"http://localhost:{_EVENTS_PORT}/v1/events",
    "RAY_DASHBOARD_AGGREGATOR_AGENT_EXPOSABLE_EVENT_TYPES": _EVENT_TYPES,
    "RAY_DASHBOARD_AGGREGATOR_AGENT_PUBLISHER_HTTP_ENDPOINT_EXPOSABLE_EVENT_TYPES": _EVENT_TYPES,
}


def add_collector(cluster: Cluster, group: GroupSpec, pod: Manifest) -> None:
    """`pod` is the group's Pod spec."""
    options = cluster.spec.collector
    if options is None:
        return
    ray = pod["containers"][0]
    add_missing(ray, "env", (variable(name, value) for name, value in _EXPORT.items()))
    mount_logs(pod, ray)
    sidecar = {
        "name": COLLECTOR_CONTAINER,
        "image": options.image,
        "imagePullPolicy": options.image_pull_policy or "IfNotPresent",
        "resources": _RESOURCES if options.resources is None else options.resources,
        "env": [*_identity(cluster, group), *options.env],
        # The template may have a volume of its own there.
        "volumeMounts": [each for each in ray["volumeMounts"] if each["mountPath"].rstrip("/") == LOGS_PATH],
    }
    if not isinstance(group, WorkerGroupSpec):
        dashboard = f"http://localhost:{ports.DASHBOARD.of(group)}"
        add_missing(sidecar, "env", [variable("RAY_DASHBOARD_ADDRESS", dashboard)])
    add_auth(cluster, pod, sidecar)
    append(pod, "containers", [sidecar])


def _identity(cluster: Cluster, group: GroupSpec) -> list[Manifest]:
    values = {
        "RAY_CLUSTER_NAME": cluster.name,
        "RAY_CLUSTER_NAMESPACE": cluster.meta.namespace,
        "RAY_ROLE": "Worker" if isinstance(group, WorkerGroupSpec) else "Head",
        "EVENTS_PORT": _EVENTS_PORT,
        "FQ_RAY_IP": cluster.fqdn,
        "OWNER_KIND": cluster.meta.labels.get(labels.ORIGINATED_FROM_CRD),
        "OWNER_NAME": cluster.meta.labels.get(labels.ORIGINATED_FROM_NAME),
    }
    known = (variable(name, value) for name, value in without_empty(values).items())
    return [field_variable("POD_IP", "status.podIP"), *known]
