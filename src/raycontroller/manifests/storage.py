"""Children that hold or erase the state of a fault-tolerant head."""

import shlex

from raycontroller.api import labels
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import JOBS, PERSISTENT_VOLUME_CLAIMS
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.containers import add_missing, fixed_resources, variable
from raycontroller.manifests.environment import add_environment
from raycontroller.manifests.metadata import child
from raycontroller.manifests.names import clip_label
from raycontroller.manifests.params import start_command
from raycontroller.manifests.pods import pod_metadata, template_spec
from raycontroller.manifests.probes import PROBES
from raycontroller.manifests.shell import run_script

# It runs on the Python and the Ray of the user's image, and older versions of Ray take no `username`.
_ERASE = """\
from os import environ
from urllib.parse import unquote, urlsplit
from ray._private.gcs_utils import cleanup_redis_storage

primary = environ["RAY_REDIS_ADDRESS"].split(",")[0].strip()
url = urlsplit(primary if "://" in primary else "//" + primary)
namespace = environ["RAY_external_storage_namespace"]
login = {"password": environ.get("REDIS_PASSWORD") or unquote(url.password or "")}
if environ.get("REDIS_USERNAME"):
    login["username"] = environ["REDIS_USERNAME"]
server = {"host": url.hostname, "port": url.port or 6379, "use_ssl": url.scheme == "rediss"}
if not cleanup_redis_storage(**server, **login, storage_namespace=namespace):
    raise SystemExit(f"Could not erase storage namespace {namespace} from Redis at {url.hostname}.")
print(f"Erased storage namespace {namespace}.")
"""

# A minute, for a Redis that is restarting.
_REDIS_PATIENCE = (
    variable("RAY_redis_db_connect_retries", 120),
    variable("RAY_redis_db_connect_wait_milliseconds", 500),
)

# These expect a running Ray.
_HEAD_ONLY = (*PROBES, "lifecycle", "ports")


def gcs_claim(cluster: Cluster) -> Manifest | None:
    storage = cluster.embedded_storage
    if storage is None or storage.claim_name:
        return None
    spec: Manifest = {
        "accessModes": list(storage.access_modes) or ["ReadWriteOnce"],
        "resources": {"requests": {"storage": str(storage.size or "1Gi")}},
    }
    # An empty class is not the default class: it turns dynamic provisioning off.
    if storage.storage_class_name is not None:
        spec["storageClassName"] = storage.storage_class_name
    claim = child(cluster, PERSISTENT_VOLUME_CLAIMS, {"name": cluster.gcs_claim_name}, spec=spec)
    if storage.deletion_policy == "Retain":
        del claim["metadata"]["ownerReferences"]
    return claim


def redis_cleanup_job(cluster: Cluster) -> Manifest | None:
    """Runs in the head's surroundings, to reach Redis as the head did.

    It gets no token: it needs none, and the Secret may be gone by the time that it starts.
    """
    if not (cluster.uses_redis and cluster.settings.enable_gcs_ft_redis_cleanup):
        return None
    pod = template_spec(cluster, cluster.head)
    container = {key: value for key, value in pod["containers"][0].items() if key not in _HEAD_ONLY}
    container |= run_script(cluster, f"exec python -c {shlex.quote(_ERASE)}")
    container["resources"] = fixed_resources("200m", "256Mi")
    add_environment(cluster, cluster.head, container, start_command(cluster, cluster.head))
    add_missing(container, "env", _REDIS_PATIENCE)
    pod |= {"containers": [container], "restartPolicy": "Never"}

    head = pod_metadata(cluster, cluster.head)
    metadata = {
        "labels": head["labels"] | {labels.NODE_TYPE: labels.REDIS_CLEANUP},
        "annotations": head["annotations"],
    }
    spec = {"backoffLimit": 0, "activeDeadlineSeconds": 300, "template": {"metadata": metadata, "spec": pod}}
    return child(cluster, JOBS, {"name": clip_label(f"{cluster.name}-redis-cleanup"), **metadata}, spec=spec)
