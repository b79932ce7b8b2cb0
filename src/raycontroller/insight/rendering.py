"""The objects that the operator makes for a new resource."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS, RAY_SERVICES
from raycontroller.api.validation import InvalidSpec, parse_job
from raycontroller.api.validation.cronjob import parse_cron_job
from raycontroller.kube.objects import Manifest, format_time
from raycontroller.manifests.pods import head_pod, worker_pod
from raycontroller.manifests.rayjob.attempt import Attempt
from raycontroller.manifests.rayjob.children import job_cluster, job_gang, job_service, submitter_job
from raycontroller.manifests.rayservice.clusters import new_cluster
from raycontroller.manifests.scheduling import chosen_scheduler
from raycontroller.manifests.scheduling.gang import Gang
from raycontroller.manifests.scheduling.scheduler import UNSUPPORTED
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.children import wanted_children
from raycontroller.reconcilers.raycluster.history import History
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.reconcilers.raycluster.scaling import GroupPlanner
from raycontroller.reconcilers.raycronjob.jobs import job_manifest
from raycontroller.reconcilers.rayservice import blueprint as service_blueprint
from raycontroller.reconcilers.rayservice import observed as service_observed
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.roles import ACTIVE
from raycontroller.reconcilers.rayservice.traffic_plan import plan_traffic
from raycontroller.settings import Settings

MAX_PODS = 10_000
"""Of one group, when every Pod is asked for."""

# Stand-ins for what is random or depends on the time, so that a file always gives the same output.
SUFFIX = "xxxxx"
_UID = "00000000-0000-0000-0000-000000000000"
_MOMENT = datetime(2030, 1, 1, tzinfo=UTC)


class Child(NamedTuple):
    manifest: Manifest
    remark: str = ""
    pods: int = 0
    """How many Ray Pods it stands for."""


def as_created(manifest: Manifest, *, owned: bool = True) -> RayObject:
    """With the metadata that the API server adds. A user's file is not `owned`, whatever it says."""
    added = {"uid": _UID, "resourceVersion": "1", "generation": 1, "creationTimestamp": format_time(_MOMENT)}
    written = ("namespace", "name", "labels", "annotations", *(["ownerReferences"] if owned else []))
    metadata = {key: value for key, value in manifest["metadata"].items() if key in written}
    return RayObject.decode({"metadata": metadata | added, "spec": manifest.get("spec", {})})


@dataclass(frozen=True)
class Renderer:
    settings: Settings
    every_pod: bool = False
    """Otherwise one Pod stands for its group."""

    def children(self, kind: str, resource: RayObject) -> list[Child]:
        """Those that it has while it runs. Raises InvalidSpec."""
        by_kind = {
            RAY_CLUSTERS.kind: self._of_cluster,
            RAY_JOBS.kind: self._of_job,
            RAY_SERVICES.kind: self._of_service,
        }
        children = list(by_kind.get(kind, self._of_cron_job)(resource))
        for child in children:
            # They would name a uid that nothing has.
            child.manifest["metadata"].pop("ownerReferences", None)
        return children

    def _of_cluster(self, resource: RayObject) -> Iterator[Child]:
        blueprint = Blueprint.of(resource, self.settings)
        yield Child(head_pod(blueprint.cluster), "the head", 1)
        yield from self._workers(blueprint, Observed(resource, (), _MOMENT))
        for wanted in wanted_children(blueprint.cluster, as_route=False).values():
            yield from map(Child, wanted)
        scheduler = chosen_scheduler(self.settings)
        if scheduler and not scheduler.leaves_to_job(blueprint.cluster):
            yield from map(Child, scheduler.objects(Gang(blueprint.cluster)).values())

    def _workers(self, blueprint: Blueprint, observed: Observed) -> Iterator[Child]:
        for group in blueprint.spec.worker_group_specs:
            pod, count = worker_pod(blueprint.cluster, group), group.desired_pods
            if max(count if self.every_pod else 0, group.num_of_hosts) > MAX_PODS:
                message = f"group {group.group_name} has more than the {MAX_PODS:,} Pods that can be printed"
                raise InvalidSpec("spec", message, "TooManyPods")
            planner = GroupPlanner(blueprint, observed, History(), group)
            planned = planner.plan(most_new=count if self.every_pod else 1, most_deleted=0).create
            remark = f"group {group.group_name}, which starts with {count} Pod{'s' * (count != 1)}"
            if not self.every_pod:
                # A group that starts empty is shown too.
                planned = planned[:1] or [{}]
            for own in planned:
                metadata = pod["metadata"] | {"labels": {**pod["metadata"]["labels"], **own}}
                if name := own.get(labels.REPLICA_NAME):
                    # The replica's index takes the place of the name's random end.
                    steady = name[: -len(SUFFIX)] + own[labels.REPLICA_INDEX].rjust(len(SUFFIX), "x")
                    metadata["labels"][labels.REPLICA_NAME] = steady
                yield Child(pod | {"metadata": metadata}, remark, 1 if self.every_pod else count)

    def _of_job(self, resource: RayObject) -> Iterator[Child]:
        spec, name = parse_job(resource.manifest, self.settings.gates), f"{resource.name}-{SUFFIX}"
        scheduler = chosen_scheduler(self.settings)
        if scheduler and (refusal := scheduler.job_refusal(spec)):
            raise InvalidSpec("spec", refusal, UNSUPPORTED)
        if spec.cluster_selector:
            # Even its submitter is built from the cluster that it selects.
            return
        attempt = Attempt(resource.meta, spec, spec.job_id or name, name)
        owned = as_created(job_cluster(attempt, resource.spec["rayClusterSpec"], self.settings))
        yield from self._of_cluster(owned)
        cluster = Blueprint.of(owned, self.settings).cluster
        if service := job_service(attempt, cluster):
            yield Child(service)
        if spec.submission_mode == "K8sJobMode":
            yield Child(submitter_job(attempt, cluster), "the submitter")
        if scheduler and scheduler.groups_jobs:
            yield from map(Child, scheduler.objects(job_gang(attempt, self.settings, cluster)).values())

    def _of_service(self, resource: RayObject) -> Iterator[Child]:
        blueprint, name = service_blueprint.Blueprint.of(resource, self.settings), f"{resource.name}-{SUFFIX}"
        if isinstance(blueprint.serve_config, InvalidSpec):
            raise blueprint.serve_config
        owned = as_created(new_cluster(blueprint.service, blueprint.cluster_config, name, is_first=True))
        yield from self._of_cluster(owned)
        serving = RayObject(resource.meta, {ACTIVE: {"rayClusterName": name}}, resource.spec)
        members = {name: Member(owned, Blueprint.of(owned, self.settings).cluster)}
        plan = plan_traffic(blueprint, service_observed.Observed(serving, members, _MOMENT))
        for manifest in filter(None, (*plan.services, *plan.backends.values(), plan.gateway, plan.route)):
            yield Child(manifest)

    def _of_cron_job(self, resource: RayObject) -> Iterator[Child]:
        parse_cron_job(resource.manifest, self.settings.gates)
        yield from self._of_job(as_created(job_manifest(resource, _MOMENT)))
