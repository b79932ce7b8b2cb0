"""One pass over a RayJob: observe, decide, and then either store a step or act on the stored state."""

from dataclasses import replace
from datetime import datetime, timedelta

from raycontroller.api import labels
from raycontroller.api.rayjob import FINISHED, State
from raycontroller.api.resources import RAY_JOBS
from raycontroller.kube.objects import Key
from raycontroller.manifests.scheduling import chosen_scheduler
from raycontroller.reconcilers.caches import ray_jobs, ray_pods
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.raycluster.reconciler import RETRY_WITHIN
from raycontroller.reconcilers.rayjob.cleanup import schedule, submitter_expiry
from raycontroller.reconcilers.rayjob.effects import Effects, tell_ray
from raycontroller.reconcilers.rayjob.machine import decide
from raycontroller.reconcilers.rayjob.observed import Observed
from raycontroller.reconcilers.rayjob.observer import Notes, Observer, cluster_in_use
from raycontroller.reconcilers.rayjob.status import Report
from raycontroller.reconcilers.rayjob.steps import Step
from raycontroller.reconcilers.rayjob.stopping import has_stopped, must_stop, patience
from raycontroller.runtime.failures import Failure
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.reconcile import Result, RetryError
from raycontroller.settings import Settings


class RayJobReconciler:
    def __init__(self, manager: Manager, settings: Settings) -> None:
        self._recorder = manager.recorder(RAY_JOBS)
        self._ray_jobs, self._pods = ray_jobs(manager), ray_pods(manager)
        self.effects = Effects(manager, self._recorder, chosen_scheduler(settings))
        self.observer = Observer(manager, settings, self.effects.jobs)

    async def reconcile(self, key: Key) -> Result:
        resource = self._ray_jobs.get(key)
        if resource is None or _is_not_ours_to_run(resource):
            self.observer.forget(key)
            return Result()
        if cluster_in_use(resource) and not resource.deleting:
            # `kubectl replace` drops the finalizer that the attempt began with.
            resource = await self._add_finalizer(resource)

        notes = self.observer.recall(resource)
        seen, poller = self.observer.observe(resource)
        step = Step(seen.state) if resource.deleting else decide(seen)
        if step.state != seen.state or step.ties:
            await self._take(seen, step, notes)
            return Result(0)

        if poller:
            tell_ray(seen, poller)
        failure = None
        try:
            await self.effects.carry_out(seen)
        except Failure as error:
            failure = error
        releases = must_stop(seen) and self._is_done_stopping(seen, notes)
        if resource.deleting and (releases or not must_stop(seen)):
            await self._ray_jobs.set_finalizer(resource, labels.RAY_JOB_FINALIZER, present=False)
            return Result()
        if not resource.deleting and self._ray_jobs.get(key):
            written = await self._store(Report(seen, step, failure, releases), notes)
            # Our own status wakes nobody, but may have started a timer or ended the need for a poller.
            if written is not resource and not failure:
                return Result(0)

        wait = _seconds_to_next_deadline(seen, notes)
        if failure:
            raise RetryError(failure.message, within=min(RETRY_WITHIN, wait or RETRY_WITHIN))
        return Result(wait)

    async def _add_finalizer(self, resource: RayObject) -> RayObject:
        """It holds a deleted RayJob until its Ray job is stopped."""
        return await self._ray_jobs.set_finalizer(resource, labels.RAY_JOB_FINALIZER, present=True)

    async def _take(self, seen: Observed, step: Step, notes: Notes) -> None:
        if step.state == State.INITIALIZING:
            seen = replace(seen, resource=await self._add_finalizer(seen.resource))
        elif seen.state in (State.RETRYING, State.SUSPENDING) and seen.cluster is None:
            # The cluster can be gone before the Pods that were being created for it arrive.
            cluster = Key(seen.resource.meta.namespace, seen.attempt.cluster_name)
            await self._pods.confirm_none_is_coming(cluster)
        written = await self._store(Report(seen, step), notes)
        notes.stopping_since = None

        # Under KubeRay's CRD these stand in for conditions. Ray's own message quotes the log, so stays out.
        why = step.message or f"Ray reports the job as {written.status.get('jobStatus')}"
        if step.state == State.COMPLETE:
            self._recorder.normal(written, "Complete", "Run", why)
        elif step.state == State.SUSPENDED:
            self._recorder.normal(written, "Suspended", "Suspend", "All that the job ran on is gone")
        elif step.counts:
            self._recorder.warning(written, step.state, "Run", f"{step.reason}: {why}")

    async def _store(self, report: Report, notes: Notes) -> RayObject:
        resource = report.seen.resource
        status = report.status(resource.status.get("conditions", notes.conditions))
        written = await self._ray_jobs.write_status(resource, status)
        notes.conditions = [] if "conditions" in written.status else status["conditions"]

        warning = report.warning()
        if warning and warning.message != notes.warning and written is not resource:
            self._recorder.warning(resource, warning.reason, warning.action, warning.message)
        notes.warning = warning.message if warning else None
        return written

    def _is_done_stopping(self, seen: Observed, notes: Notes) -> bool:
        # Counted in memory, so that time without an operator does not use the patience up.
        notes.stopping_since = notes.stopping_since or seen.now
        if has_stopped(seen):
            return True
        if not seen.is_past(_end_of_patience(seen, notes)):
            return False
        note = f"Ray job {seen.attempt.job_id} was not seen to end: {seen.silence or 'it was asked to stop'}"
        self._recorder.warning(seen.resource, "FailedToStopRayJob", "Stop", note)
        return True


def _is_not_ours_to_run(resource: RayObject) -> bool:
    if resource.deleting:
        return labels.RAY_JOB_FINALIZER not in resource.meta.finalizers
    # KubeRay's ValidationFailed can follow a run, so it stays final. Only we set observedGeneration.
    status = resource.status
    return status.get("jobDeploymentStatus") == State.VALIDATION_FAILED and "observedGeneration" not in status


def _end_of_patience(seen: Observed, notes: Notes) -> datetime | None:
    return notes.stopping_since + timedelta(seconds=patience(seen)) if notes.stopping_since else None


def _seconds_to_next_deadline(seen: Observed, notes: Notes) -> float | None:
    moments = [_end_of_patience(seen, notes) if must_stop(seen) else None]
    if seen.state in FINISHED:
        moments += [submitter_expiry(seen), *(moment for moment, _ in schedule(seen))]
    elif seen.state != State.SUSPENDED:
        moments += [seen.deadline, seen.pre_running_deadline, seen.silence_deadline, seen.submitter_deadline]
    waits = ((moment - seen.now).total_seconds() for moment in moments if moment and moment > seen.now)
    return min(waits, default=None)
