"""Reads a live resource and all that descends from it, and shows them as each reconciler sees them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_CRON_JOBS, RAY_JOBS
from raycontroller.api.validation import InvalidSpec, parse_job
from raycontroller.api.validation.job import salvage_job_spec
from raycontroller.kube.client import Client, Scope
from raycontroller.kube.objects import Key, Manifest, Object
from raycontroller.kube.resources import JOBS, PODS, SERVICES, Resource
from raycontroller.kube.selectors import Selector
from raycontroller.manifests.cluster import Cluster
from raycontroller.reconcilers.caches import RAY_NODES
from raycontroller.reconcilers.objects import Job, RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster import observed as of_cluster
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.holding import hold_for, may_hold
from raycontroller.reconcilers.raycronjob import planning as of_cron_job
from raycontroller.reconcilers.raycronjob.jobs import is_finished
from raycontroller.reconcilers.rayjob import observed as of_job
from raycontroller.reconcilers.rayservice import observed as of_service
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.settings import Settings

JOBS_READ_WHOLE = 10
"""Of a RayCronJob's unfinished jobs, the newest."""

_MAX_LABEL = 63


@dataclass(frozen=True)
class Family:
    kind: Resource
    resource: RayObject
    children: Sequence[Family] = ()
    """Clusters or jobs, newest first. A job's selected cluster is one of them."""
    pods: Sequence[Pod] = ()
    """Those with a cluster's label, or those of a job's submitter."""
    services: Sequence[Manifest] = ()
    submitter: Job | None = None

    @property
    def own_children(self) -> list[Family]:
        """Without a selected cluster."""
        return [each for each in self.children if self.resource.controls(each.resource)]

    def child(self, name: str) -> Family | None:
        return next((each for each in self.children if each.resource.name == name), None)

    def service(self, name: str) -> Manifest | None:
        return next((each for each in self.services if each["metadata"]["name"] == name), None)

    def facts(self, settings: Settings) -> Cluster | None:
        """What can be read of a cluster's spec, even of an invalid one."""
        return Cluster.salvage(self.resource.meta, self.resource.spec, settings)

    def as_cluster(self, now: datetime) -> of_cluster.Observed:
        return of_cluster.Observed(self.resource, self.pods, now)

    def as_held(self, blueprint: Blueprint, now: datetime) -> of_cluster.Observed:
        """A cluster with the hold that the operator's next pass gives it, or takes away."""
        if not may_hold(self.resource):
            return self.as_cluster(now)
        hold = hold_for(blueprint, self.as_cluster(now), self.service)
        return of_cluster.Observed(hold.put_on(self.resource), self.pods, now)

    def as_cron_job(self, now: datetime) -> of_cron_job.Observed:
        return of_cron_job.Observed(self.resource, [each.resource for each in self.children], now)

    def as_service(self, now: datetime, settings: Settings) -> of_service.Observed:
        """With no word from Ray."""
        members = (Member(each.resource, each.facts(settings), each.pods) for each in self.children)
        return of_service.Observed(self.resource, {each.name: each for each in members}, now)

    def as_job(self, now: datetime, settings: Settings) -> of_job.Observed:
        """With no word from Ray."""
        resource, invalid = self.resource, None
        try:
            spec = parse_job(resource.manifest, settings.gates)
        except InvalidSpec as error:
            spec, invalid = salvage_job_spec(resource.spec), error
        cluster = self.child(resource.status.get("rayClusterName", ""))
        return of_job.Observed(
            resource,
            spec,
            now,
            settings,
            invalid,
            cluster=cluster.resource if cluster else None,
            cluster_facts=cluster.facts(settings) if cluster else None,
            head_pod=cluster.as_cluster(now).head if cluster else None,
            own_clusters=[each.resource for each in self.own_children],
            job=self.submitter,
            submitter_pods=self.pods,
        )


async def read_family(client: Client, kind: Resource, resource: RayObject) -> Family:
    async def labelled(listed: Resource, label: str) -> list[Manifest]:
        # No label can hold such a name, and the server would refuse the selector.
        if len(resource.name) > _MAX_LABEL:
            return []
        scope = Scope(listed, resource.meta.namespace, Selector(label, (resource.name,)))
        return [item async for page in client.pages(scope) for item in page["items"]]

    async def owned(listed: Resource, label: str) -> list[Manifest]:
        return [each for each in await labelled(listed, label) if resource.controls(Object.decode(each))]

    if kind == RAY_CLUSTERS:
        pods, services = await asyncio.gather(labelled(PODS, labels.CLUSTER), owned(SERVICES, labels.CLUSTER))
        nodes = [pod for pod in map(Pod.decode, pods) if RAY_NODES.matches(pod.meta.labels)]
        return Family(kind, resource, pods=nodes, services=services)

    if kind == RAY_CRON_JOBS:
        jobs = _newest_first(await owned(RAY_JOBS, labels.CRON_JOB))
        running = [job for job in jobs if not is_finished(job)][:JOBS_READ_WHOLE]
        read = await asyncio.gather(*(read_family(client, RAY_JOBS, job) for job in running))
        whole = {each.resource.name: each for each in read}
        return Family(kind, resource, [whole.get(job.name) or Family(RAY_JOBS, job) for job in jobs])

    origin = labels.ORIGINATED_FROM_NAME
    clusters, services = await asyncio.gather(owned(RAY_CLUSTERS, origin), owned(SERVICES, origin))
    submitter, pods = None, []
    if kind == RAY_JOBS:
        clusters += await _other_cluster(client, resource, clusters)
        found = await client.find(JOBS, resource.key)
        if found and resource.controls(job := Job.decode(found)):
            submitter, pods = job, await labelled(PODS, "job-name")
    children = await asyncio.gather(
        *(read_family(client, RAY_CLUSTERS, each) for each in _newest_first(clusters))
    )
    return Family(kind, resource, children, [*map(Pod.decode, pods)], services, submitter)


async def _other_cluster(client: Client, job: RayObject, own: list[Manifest]) -> list[Manifest]:
    """The cluster that the status names, if it exists and is not among `own`."""
    name = job.status.get("rayClusterName", "")
    # Anyone may have written the status, and a name of only dots would lead to another path.
    if name.strip(".") == "" or any(each["metadata"]["name"] == name for each in own):
        return []
    found = await client.find(RAY_CLUSTERS, Key(job.meta.namespace, name))
    return [found] if found else []


def _newest_first(manifests: list[Manifest]) -> list[RayObject]:
    return sorted(map(RayObject.decode, manifests), key=lambda it: (it.meta.created, it.name), reverse=True)
