"""The pollers through which passes hear from the clusters' Ray, and write to it."""

from collections.abc import Callable, Iterable

from raycontroller.api import labels
from raycontroller.dashboard.polling import Poller, Pollers
from raycontroller.dashboard.serve import HasRequestsInFlight, ProxyIsHealthy, ServeState, read_serve
from raycontroller.dashboard.transport import Head
from raycontroller.kube.objects import Key
from raycontroller.manifests import ports
from raycontroller.reconcilers.heads import Heads
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.rayservice.member import Member

POLL_SECONDS = 2.0


class RayLink:
    def __init__(self, heads: Heads) -> None:
        self._heads = heads
        self._serve: Pollers[ServeState] = heads.pollers(interval=POLL_SECONDS)
        self._proxies: Pollers[bool] = heads.pollers(interval=POLL_SECONDS)
        self._requests: Pollers[bool] = heads.pollers(interval=POLL_SECONDS)

    def wake_with(self, wake: Callable[[Key], None]) -> None:
        self._serve.wake = self._proxies.wake = self._requests.wake = wake

    def serve_poller(self, owner: Key, cluster: RayObject) -> Poller[ServeState] | None:
        """None without a running head."""
        head = self._heads.find(cluster)
        return self._serve.follow(owner, head, read_serve) if head else None

    def head_is_healthy(self, owner: Key, member: Member) -> bool | None:
        """Whether the head's proxy takes requests. None until that is known."""
        head = self._heads.find(member.resource)
        if not (head and member.cluster):
            return None
        question = ProxyIsHealthy(ports.serve_port(member.cluster.head))
        answer = self._proxies.follow(owner, head, question).answer
        return None if answer is None else answer is True

    def is_drained(self, owner: Key, member: Member, watch_seconds: int) -> bool:
        """Whether its nodes were asked, and none shows a request in flight. An error shows none."""
        head = self._heads.find(member.resource)
        if not (head and member.cluster):
            return True
        spec = member.cluster.spec
        groups = {group.group_name: ports.METRICS.of(group) for group in spec.worker_group_specs}
        groups[labels.HEAD_GROUP] = ports.METRICS.of(spec.head_group_spec)
        nodes = tuple(
            Head(pod.key, pod.meta.uid, pod.state.ip, groups[group])
            for pod in sorted(member.pods, key=lambda pod: pod.name)
            if pod.state.running and pod.state.ip and (group := pod.meta.labels.get(labels.GROUP)) in groups
        )
        question = HasRequestsInFlight(nodes, watch_seconds)
        return self._requests.follow(owner, head, question).answer not in (None, True)

    def retain(
        self,
        owner: Key,
        in_use: Iterable[Member] = (),
        probed: Iterable[Member] = (),
        retiring: Iterable[Member] = (),
    ) -> None:
        """Stops asking about all other clusters."""
        for pollers, members in ((self._serve, in_use), (self._proxies, probed), (self._requests, retiring)):
            pollers.retain(owner, [self._heads.find(member.resource) for member in members])
