"""What must hold at every moment. A run's history is replayed, and each revision is judged."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from e2e.faults.mirror import Event, is_deleting, owner_of, uid_of
from raycontroller.api import labels
from raycontroller.api.rayjob import FINISHED
from raycontroller.kube.objects import Manifest
from tests.integration.reconcilers.world import condition, label, name_of

ONE_HEAD = "a cluster has one head"
ONE_ATTEMPT = "one attempt runs at a time"
ALLOWED_RUNS = "no run beyond the allowed number"
OWN_PODS = "only our own Pods are deleted"
SERVED_TRAFFIC = "traffic goes only to a cluster that serves"
SAME_STATE = "the settled state equals the fault-free one"
SETTLES = "each step comes to its end"
STAYS_UP = "the operator stays up"
ONE_WRITER = "a leader that has lost its Lease writes nothing"


class Violation(Exception):
    def __init__(self, rule: str, detail: str) -> None:
        super().__init__(f"{rule}\n{detail}")
        self.rule = rule


class Moment:
    def __init__(self, serving_since: Mapping[str, int]) -> None:
        self.revision = 0
        self.live: dict[str, dict[str, Manifest]] = defaultdict(dict)
        """By kind and UID."""
        self.ever: dict[str | None, Manifest] = {}
        """By UID, also those that are gone."""
        self._serving_since = serving_since

    def advance(self, event: Event) -> None:
        manifest, uid = event.manifest, uid_of(event.manifest)
        self.revision = event.revision
        self.ever[uid] = self.live[manifest["kind"]][uid] = manifest
        if event.is_gone:
            del self.live[manifest["kind"]][uid]

    def stays(self, kind: str, uid: str | None) -> bool:
        return uid in self.live[kind] and not is_deleting(self.live[kind][uid])

    @property
    def heads(self) -> list[Manifest]:
        """Also those that are terminating, since they may still run."""
        return [pod for pod in self.live["Pod"].values() if label(pod, labels.NODE_TYPE) == labels.HEAD]

    def serves(self, cluster: str) -> bool:
        return self._serving_since.get(cluster, self.revision) < self.revision and any(
            label(pod, labels.CLUSTER) == cluster
            and label(pod, labels.SERVE) == "true"
            and condition(pod, "Ready").get("status") == "True"
            and self.stays("Pod", uid)
            and self.stays("RayCluster", owner_of(pod))
            for uid, pod in self.live["Pod"].items()
        )


def second_heads(moment: Moment) -> Iterator[str]:
    for cluster, count in Counter(label(pod, labels.CLUSTER) for pod in moment.heads).items():
        if count > 1:
            yield f"RayCluster {cluster} has {count} heads, among {', '.join(map(name_of, moment.heads))}"


def overlapping_attempts(moment: Moment) -> Iterator[str]:
    clusters = [moment.ever[owner_of(pod)] for pod in moment.heads if owner_of(pod) in moment.ever]
    for uid, job in moment.live["RayJob"].items():
        if len(own := [name_of(each) for each in clusters if owner_of(each) == uid]) > 1:
            yield f"RayJob {name_of(job)} has heads in {', '.join(own)}"
    for uid, cron in moment.live["RayCronJob"].items():
        active = [
            name_of(job)
            for job in moment.live["RayJob"].values()
            if owner_of(job) == uid and job.get("status", {}).get("jobDeploymentStatus") not in FINISHED
        ]
        if len(active) > 1 and cron["spec"].get("concurrencyPolicy", "Allow") != "Allow":
            yield f"RayCronJob {name_of(cron)} runs {', '.join(active)}"


def deleted_bystanders(moment: Moment) -> Iterator[str]:
    for uid, each in moment.ever.items():
        if each["kind"] == "Pod" and not owner_of(each) and not moment.stays("Pod", uid):
            yield f"Pod {name_of(each)} has no owner, and was deleted"


def unserved_traffic(moment: Moment) -> Iterator[str]:
    for way, cluster in _destinations(moment):
        if moment.stays("RayService", owner_of(way)) and not moment.serves(cluster):
            yield f"{way['kind']} {name_of(way)} leads to RayCluster {cluster}"


def _destinations(moment: Moment) -> Iterator[tuple[Manifest, str]]:
    for service in moment.live["Service"].values():
        if label(service, labels.SERVE):
            yield service, service["spec"]["selector"][labels.CLUSTER]
    for route in moment.live["HTTPRoute"].values():
        for backend in route["spec"]["rules"][0]["backendRefs"]:
            if backend["weight"]:
                yield route, backend["name"].removesuffix("-serve-svc")


_RULES = {
    ONE_HEAD: second_heads,
    ONE_ATTEMPT: overlapping_attempts,
    OWN_PODS: deleted_bystanders,
    SERVED_TRAFFIC: unserved_traffic,
}


def replay(events: Sequence[Event], serving_since: Mapping[str, int], gaps: Sequence[range] = ()) -> None:
    """Raises Violation. `serving_since` has the revision after which each cluster's Ray served."""
    moment = Moment(serving_since)
    for event in sorted(events, key=lambda event: event.revision):
        moment.advance(event)
        if any(event.revision in gap for gap in gaps):
            continue
        for rule, breaches in _RULES.items():
            if breach := next(breaches(moment), None):
                change = f"{event.manifest['kind']} {name_of(event.manifest)}"
                raise Violation(rule, f"At revision {event.revision}, a change of {change}: {breach}")
