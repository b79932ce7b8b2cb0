"""The init container that holds a worker back until the head listens."""

from raycontroller.api.raycluster import GroupSpec
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.containers import fixed_resources
from raycontroller.manifests.shell import init_container

# An open port is enough, because `ray start` retries everything else that it needs from the head. Asking
# Ray's own client would cost seconds of imports for each try. The final dot skips the DNS search list.
_WAIT = """\
until error=$(timeout 2 "$BASH" -c ': </dev/tcp/{host}./{port}' 2>&1); do
  if (( SECONDS >= ${{report:-10}} )); then
    error=${{error%%$'\\n'*}}
    error=${{error##*: }}
    echo "No answer from the head at {host}:{port} after ${{SECONDS}}s: ${{error:-Timed out}}"
    report=$(( SECONDS + 30 ))
  fi
  if (( SECONDS < 60 )); then sleep 0.2; else sleep 1; fi
done"""


def gcs_wait_container(cluster: Cluster, group: GroupSpec) -> Manifest:
    script = _WAIT.format(host=cluster.fqdn.rstrip("."), port=cluster.gcs_port)
    wait = init_container(cluster, group, "wait-gcs-ready", script)
    return wait | {"resources": fixed_resources("200m", "256Mi")}
