"""The environment of the Ray container."""

from raycontroller.api import labels
from raycontroller.api.raycluster import AUTOSCALER_V2_VARIABLE, GCS_STORAGE_PATH, GroupSpec, WorkerGroupSpec
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.containers import add_missing, append, field_variable, variable
from raycontroller.manifests.metadata import VERSION_STAMP
from raycontroller.manifests.redis import redis_variables

CLUSTER_VARIABLES = (
    field_variable("RAY_CLUSTER_NAME", f"metadata.labels['{labels.CLUSTER}']"),
    field_variable("RAY_CLUSTER_NAMESPACE", "metadata.namespace"),
)

_NODE_VARIABLES = (
    field_variable("RAY_CLOUD_INSTANCE_ID", "metadata.name"),
    field_variable("RAY_NODE_TYPE_NAME", f"metadata.labels['{labels.GROUP}']"),
)

# Serve should notice a lost replica or head in seconds, and route around it.
_SERVE_TIMEOUTS = {
    "RAY_timeout_ms_task_wait_for_death_info": 0,
    "RAY_gcs_server_request_timeout_seconds": 5,
    "RAY_SERVE_KV_TIMEOUT_S": 5,
}

_DEFAULT_GRACE_SECONDS = 30
_SHUTDOWN_SECONDS = 2


def head_address_variables(cluster: Cluster) -> list[Manifest]:
    return [variable("FQ_RAY_IP", cluster.fqdn), variable("RAY_IP", cluster.head_service_name)]


def add_environment(cluster: Cluster, group: GroupSpec, container: Manifest, start: str) -> None:
    worker = isinstance(group, WorkerGroupSpec)
    add_missing(container, "env", _worker_features(cluster) if worker else _head_features(cluster))
    add_missing(container, "env", cluster.settings.default_container_envs)

    # Ray's autoscaler identifies nodes by some of these, so they are appended even if the user set them.
    fixed = [*CLUSTER_VARIABLES, *_NODE_VARIABLES, variable("KUBERAY_GEN_RAY_START_CMD", start)]
    usage = f"kuberay_version={VERSION_STAMP};kuberay_crd={cluster.creator}"
    by_role = head_address_variables(cluster) if worker else [variable("RAY_USAGE_STATS_EXTRA_TAGS", usage)]
    append(container, "env", [*by_role, *fixed])

    defaults = {
        "RAY_PORT": cluster.gcs_port,
        **(_SERVE_TIMEOUTS if cluster.serves else {}),
        "RAY_ADDRESS": f"{cluster.fqdn if worker else '127.0.0.1'}:{cluster.gcs_port}",
        "RAY_USAGE_STATS_KUBERAY_IN_USE": 1,
        "RAY_DASHBOARD_ENABLE_K8S_DISK_USAGE": 1,
        # A head in use is never idle, so its drain would only put off its replacement.
        "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": _drain_seconds(group) if worker else 0,
    }
    add_missing(container, "env", (variable(name, value) for name, value in defaults.items()))


def _head_features(cluster: Cluster) -> list[Manifest]:
    env = []
    if cluster.spec.autoscaling and (version := cluster.spec.autoscaler_options.version):
        env.append(variable(AUTOSCALER_V2_VARIABLE, "true" if version == "v2" else "false"))
    if cluster.embedded_storage:
        env += [variable("RAY_gcs_storage", "rocksdb"), variable("RAY_gcs_storage_path", GCS_STORAGE_PATH)]
    return env + redis_variables(cluster)


def _worker_features(cluster: Cluster) -> list[Manifest]:
    # By default a worker gives up after a minute, which may be too short for a new head to start.
    return [variable("RAY_gcs_rpc_server_reconnect_timeout_s", 600)] if cluster.fault_tolerant else []


def _drain_seconds(group: GroupSpec) -> int:
    grace: int = group.pod_spec.get("terminationGracePeriodSeconds", _DEFAULT_GRACE_SECONDS)
    return max(grace - _SHUTDOWN_SECONDS, 0)
