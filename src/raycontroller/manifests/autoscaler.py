"""The sidecar that runs Ray's autoscaler in the head Pod."""

from raycontroller.kube.objects import Manifest
from raycontroller.manifests import ports
from raycontroller.manifests.auth import add_auth
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.containers import append, field_variable, fixed_resources, mount_logs, variable
from raycontroller.manifests.environment import CLUSTER_VARIABLES
from raycontroller.manifests.metadata import without_empty
from raycontroller.manifests.shell import interruptible, run_script
from raycontroller.manifests.tls import add_tls

_START = (
    "ray kuberay-autoscaler --cluster-name $(RAY_CLUSTER_NAME) --cluster-namespace $(RAY_CLUSTER_NAMESPACE)"
)


def add_autoscaler(cluster: Cluster, pod: Manifest) -> None:
    """`pod` is the head's Pod spec."""
    ray, sidecar = pod["containers"][0], _container(cluster)
    append(pod, "containers", [sidecar])
    pod["serviceAccountName"] = cluster.service_account_name
    add_auth(cluster, pod, sidecar)
    add_tls(cluster, cluster.head, pod, sidecar)
    for container in (ray, sidecar):
        mount_logs(pod, container)


def _container(cluster: Cluster) -> Manifest:
    options = cluster.spec.autoscaler_options
    start = _START
    if cluster.gcs_port != ports.GCS.default:
        # Older versions of Ray lack this flag, so it goes only where nothing else would work.
        start += f" --gcs-address 127.0.0.1:{cluster.gcs_port}"
    # The autoscaler does not handle SIGTERM, and would hold the head for its whole grace period.
    shell = run_script(cluster, start if options.command else interruptible(start))
    container = {
        "name": "autoscaler",
        "image": options.image or cluster.head.ray_container.get("image"),
        "imagePullPolicy": options.image_pull_policy or "IfNotPresent",
        "command": list(options.command) or shell["command"],
        "args": list(options.args) or shell["args"],
        "env": [
            *CLUSTER_VARIABLES,
            field_variable("RAY_HEAD_POD_NAME", "metadata.name"),
            variable("KUBERAY_CRD_VER", "v1"),
            variable("KUBERAY_GEN_AUTOSCALER_START_CMD", start),
            *options.env,
        ],
        "envFrom": list(options.env_from),
        "volumeMounts": list(options.volume_mounts),
        "resources": fixed_resources("500m", "512Mi") if options.resources is None else options.resources,
        "securityContext": options.security_context,
    }
    return without_empty(container)
