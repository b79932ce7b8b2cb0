"""One cluster of a RayService, with its Pods and what its Ray last said."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from raycontroller.api import labels
from raycontroller.dashboard.serve import Actor, ServeState
from raycontroller.dashboard.transport import DashboardError
from raycontroller.manifests.cluster import Cluster
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster import conditions as cluster_conditions
from raycontroller.reconcilers.rayservice.ledger import Ledger
from raycontroller.runtime.conditions import find_condition


@dataclass(frozen=True)
class Member:
    resource: RayObject
    cluster: Cluster | None
    """None if a direct edit has made its spec unreadable."""
    pods: Sequence[Pod] = ()
    """The cluster's own."""
    has_head: bool = False
    """Whether there is a running head to ask."""
    answer: ServeState | DashboardError | None = None
    """None without a head, and until its first answer."""

    @property
    def name(self) -> str:
        return self.resource.name

    @property
    def serve(self) -> ServeState | None:
        return self.answer if isinstance(self.answer, ServeState) else None

    @property
    def is_unheard(self) -> bool:
        """Nothing is known yet, as just after the operator's start. That is not bad news."""
        return self.has_head and self.answer is None

    @property
    def head_is_ready(self) -> bool:
        return any(pod.is_head and pod.serving for pod in self.pods)

    @cached_property
    def stored_ledger(self) -> Ledger | None:
        return Ledger.decode(self.resource.meta.annotations.get(labels.SERVE_LEDGER, ""))

    @property
    def ledger(self) -> Ledger:
        return self.stored_ledger or Ledger()

    @property
    def trouble(self) -> str | None:
        """Why the RayCluster is not ready, in its own words."""
        ready = find_condition(self.resource.status, cluster_conditions.READY)
        return ready.message if ready and ready.status is False else None

    @property
    def why_silent(self) -> str:
        if isinstance(self.answer, DashboardError):
            return str(self.answer)
        return "its dashboard has not answered yet" if self.has_head else "it has no running head"

    def host_of(self, actor: Actor) -> Pod | None:
        return self._hosts.get(actor.node_instance_id) or self._hosts.get(actor.node_ip)

    @cached_property
    def _hosts(self) -> dict[str, Pod]:
        running = [pod for pod in self.pods if pod.state.running and pod.state.ip]
        return {key: pod for pod in running for key in (pod.name, pod.state.ip)}
