"""What a stored state asks of Kubernetes and of Ray. Every effect is safe to repeat."""

from collections.abc import Sequence
from functools import partial

from raycontroller.api import labels
from raycontroller.api.rayjob import FINISHED, State
from raycontroller.api.resources import RAY_JOBS
from raycontroller.api.validation.cluster import is_well_formed
from raycontroller.dashboard.jobs import leave_permit, stop_job, submission, submit_job
from raycontroller.dashboard.polling import Poller
from raycontroller.informers.collection import Collection
from raycontroller.kube.errors import AlreadyExists, Conflict
from raycontroller.kube.objects import Manifest, Object, key_of
from raycontroller.kube.resources import JOBS, SERVICES
from raycontroller.kube.selectors import Selector
from raycontroller.manifests.rayjob.children import job_cluster, job_service, submitter_job
from raycontroller.manifests.rayjob.program import permit_path
from raycontroller.manifests.rayjob.submitter import ticket
from raycontroller.manifests.scheduling.scheduler import Scheduler
from raycontroller.reconcilers.caches import ray_clusters, ray_jobs
from raycontroller.reconcilers.objects import Job, RayObject
from raycontroller.reconcilers.rayjob.cleanup import due_policy, submitter_expiry
from raycontroller.reconcilers.rayjob.gang import JobGangs
from raycontroller.reconcilers.rayjob.observed import Observed
from raycontroller.reconcilers.rayjob.stopping import must_stop
from raycontroller.reconcilers.rayjob.view import STOP, SUBMIT, View
from raycontroller.runtime.children import Child, Children, needs_new_service
from raycontroller.runtime.events import Recorder
from raycontroller.runtime.failures import Failure, attempt
from raycontroller.runtime.manager import Manager

OF_A_JOB = Selector(labels.ORIGINATED_FROM_CRD, (RAY_JOBS.kind,))

_CLUSTER = "RayCluster"
_SUBMITTER = "RayJobSubmitter"


def tell_ray(seen: Observed, poller: Poller[View]) -> None:
    """Starts the write that is due, if any. The pass does not wait for it."""
    if must_stop(seen):
        if seen.ray_job and not seen.ray_job.ended:
            poller.write(STOP, partial(stop_job, job_id=seen.attempt.job_id))
    elif seen.state == State.RUNNING and seen.tie and seen.view and seen.is_unsubmitted:
        if seen.submitter and seen.submitter.ticket and not seen.view.permitted:
            path = permit_path(seen.submitter.ticket, seen.tie.message)
            poller.write(SUBMIT, partial(leave_permit, path=path))
        elif seen.submitter is None and seen.spec.submission_mode == "HTTPMode" and not seen.invalid:
            body = submission(seen.spec, seen.attempt.job_id)
            poller.write(SUBMIT, partial(submit_job, body=body, session=seen.tie.message))


class Effects:
    def __init__(self, manager: Manager, recorder: Recorder, scheduler: Scheduler | None) -> None:
        self.gangs = JobGangs(manager, scheduler) if scheduler else None
        self.jobs = manager.collection(JOBS, Job, OF_A_JOB, needs=["get", "create", "patch", "delete"])
        self.services = manager.collection(
            SERVICES, Child, OF_A_JOB, needs=["get", "create", "update", "delete"]
        )
        self._service = Children(self.services, recorder, must_recreate=needs_new_service)
        self._clusters = ray_clusters(manager)
        self._ray_jobs = ray_jobs(manager)
        self._recorder = recorder

    async def carry_out(self, seen: Observed) -> None:
        """Raises Failure."""
        if seen.job and seen.is_past(submitter_expiry(seen)):
            await self._end_submitter(seen, seen.job)
        if seen.resource.deleting:
            return
        is_starting = seen.invalid is None and seen.state == State.INITIALIZING
        if seen.state in FINISHED:
            await self._clean_up(seen)
        elif seen.state in (State.RETRYING, State.SUSPENDING, State.SUSPENDED):
            await self._delete(seen, self.jobs, _SUBMITTER, [seen.job] if seen.job else [])
            await self._delete(seen, self._clusters, _CLUSTER, seen.own_clusters)
        elif is_starting:
            if self.gangs is None or await self.gangs.admit(seen):
                await self._provide_cluster(seen)
                await self._provide_submitter(seen)
        elif seen.invalid is None and seen.cluster_facts and not seen.shares_cluster:
            service = job_service(seen.attempt, seen.cluster_facts)
            await self._service.sync(seen.resource, [service] if service else [])
        if self.gangs and not is_starting:
            await self.gangs.follow(seen)

    async def _end_submitter(self, seen: Observed, job: Job) -> None:
        if seen.tie is None and not seen.has_foreign_submitter:
            # It was started early and has only waited, so a failed Job would be a false alarm.
            await self._delete(seen, self.jobs, _SUBMITTER, [job])
            return
        # Unlike a deletion, this keeps the Job and the logs of its Pods that have ended.
        with attempt("Update", _SUBMITTER, job.name):
            await self.jobs.patch(job, {"spec": {"activeDeadlineSeconds": 1}})

    async def _provide_cluster(self, seen: Observed) -> None:
        # A creation whose answer was lost can surface after its attempt is over.
        strays = [each for each in seen.own_clusters if each.name != seen.attempt.cluster_name]
        await self._delete(seen, self._clusters, _CLUSTER, strays)
        if seen.cluster is None and not seen.spec.cluster_selector:
            wanted = job_cluster(seen.attempt, seen.resource.spec["rayClusterSpec"], seen.settings)
            await self._create(seen, self._clusters, _CLUSTER, wanted)

    async def _provide_submitter(self, seen: Observed) -> None:
        spec = seen.spec
        wants_job = spec.submission_mode == "K8sJobMode"
        if seen.job:
            # Only ours has a ticket, and one that differs would run what the spec said before an edit.
            its_ticket = seen.job.meta.annotations.get(labels.SUBMITTER_TICKET)
            if its_ticket and not (wants_job and its_ticket == ticket(seen.attempt)):
                await self._delete(seen, self.jobs, _SUBMITTER, [seen.job])
            return
        # Ours waits for its permit, so it starts beside the head. Any sooner, and DNS would cache a miss.
        is_due = seen.tie if spec.has_own_command else seen.head_pod and seen.head_pod.state.ip
        if wants_job and is_due and seen.cluster_facts:
            await self._create(seen, self.jobs, _SUBMITTER, submitter_job(seen.attempt, seen.cluster_facts))

    async def _clean_up(self, seen: Observed) -> None:
        policy = due_policy(seen)
        if policy == "DeleteSelf":
            await self._delete(seen, self._ray_jobs, RAY_JOBS.kind, [seen.resource])
        elif policy == "DeleteCluster":
            await self._delete(seen, self._clusters, _CLUSTER, seen.own_clusters)
        elif policy == "DeleteWorkers":
            for cluster in seen.own_clusters:
                await self._suspend_workers(seen, cluster)

    async def _suspend_workers(self, seen: Observed, cluster: RayObject) -> None:
        groups = cluster.spec.get("workerGroupSpecs", [])
        if is_well_formed(cluster.spec) and not all(group.get("suspend") for group in groups):
            patch = {"spec": {"workerGroupSpecs": [group | {"suspend": True} for group in groups]}}
            with attempt("Update", _CLUSTER, cluster.name):
                await self._clusters.patch(cluster, patch)
            note = f"Suspended the worker groups of RayCluster {cluster.name}"
            self._recorder.normal(seen.resource, "UpdatedRayCluster", "Update", note)

    async def _create[T: Object](
        self, seen: Observed, collection: Collection[T], noun: str, wanted: Manifest
    ) -> None:
        key, kind = key_of(wanted), collection.resource.kind
        with attempt("Create", noun, key.name):
            try:
                await collection.create(wanted)
            except AlreadyExists as error:
                found = await collection.fetch(key)
                if found is None or seen.resource.controls(found):
                    raise Conflict(error.code, str(error)) from error
                message = f"{kind} {key.name} exists already and is not ours; delete or rename it"
                raise Failure(f"FailedToCreate{noun}", "Create", message) from error
        self._recorder.normal(seen.resource, f"Created{noun}", "Create", f"Created {kind} {key.name}")

    async def _delete[T: Object](
        self, seen: Observed, collection: Collection[T], noun: str, found: Sequence[T]
    ) -> None:
        for each in found:
            if each.deleting:
                continue
            with attempt("Delete", noun, each.name):
                await collection.delete(each)
            note = f"Deleted {collection.resource.kind} {each.name}"
            self._recorder.normal(seen.resource, f"Deleted{noun}", "Delete", note)
