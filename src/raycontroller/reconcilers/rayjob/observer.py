"""Gathers what the caches and the pollers know of a RayJob."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from raycontroller.api.rayjob import FINISHED, RayJobSpec
from raycontroller.api.validation import InvalidSpec, parse_job
from raycontroller.api.validation.job import salvage_job_spec
from raycontroller.dashboard.polling import Poller, Pollers
from raycontroller.informers.collection import Collection
from raycontroller.informers.store import Change
from raycontroller.kube.objects import Key, Manifest, parse_time
from raycontroller.kube.rehearsal import Memo
from raycontroller.kube.resources import JOBS, PODS
from raycontroller.reconcilers.caches import cluster_of, cluster_of_job, ray_clusters, ray_jobs, ray_pods
from raycontroller.reconcilers.heads import Heads
from raycontroller.reconcilers.objects import Job, RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.rayjob.effects import OF_A_JOB
from raycontroller.reconcilers.rayjob.observed import Observed
from raycontroller.reconcilers.rayjob.session import find_tie
from raycontroller.reconcilers.rayjob.view import POLL_SECONDS, Look, View
from raycontroller.runtime.children import owner_in_namespace
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.watches import intent_changed
from raycontroller.settings import Settings


@dataclass(slots=True)
class Notes:
    """What is kept for a job between passes. All of it can be lost without harm."""

    resource: RayObject
    """As it was when `spec` was read from it."""
    spec: RayJobSpec
    invalid: InvalidSpec | None
    conditions: list[Manifest] = field(default_factory=list)
    """The last ones that we wrote, if the CRD dropped them."""
    warning: str | None = None
    stopping_since: datetime | None = None
    disruptions: dict[str, datetime] = field(default_factory=dict)
    """By the name of the cluster. A Pod can be evicted and gone between two passes."""


def cluster_in_use(resource: RayObject) -> Key | None:
    """None between attempts, and once the RayJob has finished and has no Ray job left to stop."""
    tie = find_tie(resource.status)
    is_done = resource.status.get("jobDeploymentStatus") in FINISHED and not (tie and tie.status)
    return None if is_done else cluster_of_job(resource)


def job_of_submitter(pod: Pod) -> Key | None:
    owner = pod.meta.owner
    return Key(pod.meta.namespace, owner.name) if owner and owner.kind == JOBS.kind else None


class Observer:
    def __init__(self, manager: Manager, settings: Settings, jobs: Collection[Job]) -> None:
        self._settings, self._jobs = settings, jobs
        self._heads = Heads(manager, settings)
        self.pollers: Pollers[View] = self._heads.pollers(interval=POLL_SECONDS)
        self.submitter_pods = manager.collection(PODS, Pod, OF_A_JOB)
        self._submitter_pods_of = self.submitter_pods.store.index(job_of_submitter)
        self._clusters = ray_clusters(manager)
        self._clusters_of = self._clusters.store.index(owner_in_namespace)
        self._pods_of = ray_pods(manager).store.index(cluster_of)
        # A shared cluster gathers finished jobs, which none of its events should wake.
        self._jobs_on = ray_jobs(manager).store.index(cluster_in_use)
        self._notes: Memo[Notes] = Memo()
        ray_pods(manager).store.subscribe(self._note_disruption)

    def jobs_on(self, cluster: Key | None) -> list[Key]:
        return [resource.key for resource in self._jobs_on[cluster]]

    def recall(self, resource: RayObject) -> Notes:
        notes = self._notes.get(resource.key)
        if notes is None or notes.resource.meta.uid != resource.meta.uid:
            if notes:
                self.forget(resource.key)
            notes = self._notes[resource.key] = Notes(resource, *self._read(resource))
        elif intent_changed(notes.resource, resource):
            notes.spec, notes.invalid = self._read(resource)
        notes.resource = resource
        return notes

    def forget(self, key: Key) -> None:
        self._notes.forget(key)
        self.pollers.retain(key)

    def observe(self, resource: RayObject) -> tuple[Observed, Poller[View] | None]:
        """Also starts and ends the job's poller."""
        seen = self._in_kubernetes(resource, self.recall(resource))
        head = seen.head if seen.needs_ray else None
        self.pollers.retain(resource.key, [head])
        if head is None:
            return seen, None
        submitter = seen.submitter
        look = Look(
            seen.attempt.job_id, submitter.ticket if submitter else None, bool(submitter and submitter.active)
        )
        poller = self.pollers.follow(resource.key, head, look)
        heard = replace(
            seen, answer=poller.answer, written=dict(poller.written), writing=bool(poller.writing)
        )
        return heard, poller

    def _in_kubernetes(self, resource: RayObject, notes: Notes) -> Observed:
        key, job = cluster_of_job(resource), self._jobs.get(resource.key)
        cluster = self._clusters.get(key) if key else None
        stored = parse_time(resource.status.get("lastDisruptionTime"))
        disruptions = (stored, notes.disruptions.get(key.name) if key else None)
        return Observed(
            resource,
            notes.spec,
            datetime.now(UTC),
            self._settings,
            notes.invalid,
            cluster=cluster,
            cluster_facts=self._heads.cluster(cluster) if cluster else None,
            head_pod=self._heads.pod(cluster) if cluster else None,
            head=self._heads.find(cluster) if cluster else None,
            own_clusters=self._clusters_of[resource.meta.namespace, resource.meta.uid],
            ray_pod=next(iter(self._pods_of[key]), None),
            disrupted_at=max(filter(None, disruptions), default=None),
            job=job if job and resource.controls(job) else None,
            submitter_pods=self._submitter_pods_of[resource.key],
        )

    def _read(self, resource: RayObject) -> tuple[RayJobSpec, InvalidSpec | None]:
        try:
            return parse_job(resource.manifest, self._settings.gates), None
        except InvalidSpec as invalid:
            return salvage_job_spec(resource.spec), invalid.with_traceback(None)

    def _note_disruption(self, change: Change[Pod]) -> None:
        pod, was = change.new, change.old is not None and change.old.state.disrupted
        if pod and pod.state.disrupted and not was and (cluster := cluster_of(pod)):
            for resource in self._jobs_on[cluster]:
                self.recall(resource).disruptions = {cluster.name: datetime.now(UTC)}
