"""Keeps a request to Ray, and the token in it, from reaching anything but the Pod that it is meant for."""

from dataclasses import dataclass

from raycontroller.api import labels
from raycontroller.dashboard.transport import Call, DashboardError, Head, Reply, Transport
from raycontroller.informers.store import Store
from raycontroller.kube.objects import Manifest, Meta
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.metadata import node_selector
from raycontroller.reconcilers.pods import Pod


@dataclass(frozen=True, slots=True)
class OwnPodsOnly:
    """Looks at the Pod for each request. A poller outlives its Pod for as long as the owner's passes fail."""

    transport: Transport
    pods: Store[Pod]

    async def exchange(self, head: Head, call: Call) -> Reply:
        pod = self.pods.get(head.pod)
        if pod is None or pod.state.death or (pod.meta.uid, pod.state.ip) != (head.uid, head.ip):
            raise DashboardError(f"Pod {head.pod.name} has ended")
        # The port comes from the spec, which may have been edited since the Pod was made.
        if not (0 < head.port < 2**16) or (call.headers and not pod.has_port(head.port)):
            raise foreign_port(head)
        return await self.transport.exchange(head, call)


def foreign_port(head: Head) -> DashboardError:
    return DashboardError(f"port {head.port} is not one of Pod {head.pod.name}; name it in its `ports`")


def head_service(cluster: Cluster, service: Manifest | None) -> str:
    """For `Head.service`. The spec can name any Service, so `service` counts only if it is the cluster's."""
    owner = Meta.of(service).owner if service else None
    if not (service and owner and owner.uid == cluster.meta.uid):
        return ""
    leads_to_head = node_selector(cluster, labels.HEAD).items() <= service["spec"].get("selector", {}).items()
    return f"{cluster.head_service_name}:{cluster.dashboard_port}" if leads_to_head else ""
