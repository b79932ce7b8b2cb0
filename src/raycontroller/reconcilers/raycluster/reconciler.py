"""One pass over a RayCluster: observe, decide, act, report."""

from datetime import UTC, datetime

from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.objects import Key
from raycontroller.manifests.scheduling import chosen_scheduler
from raycontroller.manifests.scheduling.gang import Gang
from raycontroller.reconcilers.caches import cluster_of, ray_clusters, ray_pods
from raycontroller.reconcilers.gangs import Gangs
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.raycluster.adoption import Adoption
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.certificates import Certificates
from raycontroller.reconcilers.raycluster.children import ClusterChildren
from raycontroller.reconcilers.raycluster.conditions import SUSPENDING
from raycontroller.reconcilers.raycluster.deletion import Deletion
from raycontroller.reconcilers.raycluster.holding import may_hold
from raycontroller.reconcilers.raycluster.memory import Memory, Notes
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.reconcilers.raycluster.planning import LEAST_SHARE, plan_pods, plan_teardown
from raycontroller.reconcilers.raycluster.pod_writer import PodWriter
from raycontroller.reconcilers.raycluster.prerequisites import Prerequisites
from raycontroller.reconcilers.raycluster.reporter import Reporter
from raycontroller.runtime.conditions import is_true
from raycontroller.runtime.failures import Failure, noting
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.reconcile import Result, RetryError
from raycontroller.runtime.tasks import together
from raycontroller.settings import Settings

RETRY_WITHIN = 15.0
"""No event tells us that a quota has room again, or that a missing account now exists."""

type Deadlines = list[datetime | None]
"""Moments at which to look again, even if nothing changes."""


class RayClusterReconciler:
    def __init__(self, manager: Manager, settings: Settings) -> None:
        self._settings = settings
        self._recorder = manager.recorder(RAY_CLUSTERS)
        self._clusters = ray_clusters(manager)
        self._pods = ray_pods(manager)
        self._pods_of = self._pods.store.index(cluster_of)
        self._reporter = Reporter(manager, settings, self._recorder)
        self._adoption = Adoption(manager)
        self.children = ClusterChildren(manager, settings, self._recorder)
        self.prerequisites = Prerequisites(manager, self._recorder)
        self.certificates = Certificates(manager, self._recorder)
        self._memory = Memory(settings, as_route=self.children.as_route)
        self.deletion = Deletion(manager, self._recorder, self._memory.read_leniently)
        scheduler = chosen_scheduler(settings)
        self.gangs = Gangs(manager, scheduler, RAY_CLUSTERS) if scheduler else None

    async def reconcile(self, key: Key) -> Result:
        resource = self._clusters.get(key)
        if resource is None:
            self._memory.forget(key)
            return Result()

        notes = self._memory.recall(resource)
        writer = PodWriter(self._pods, self._recorder, resource, notes.history)
        if self.gangs and (resource.deleting or self._observe(resource).suspending):
            await noting(self.gangs.release(resource), writer.failures)
        if resource.deleting:
            recheck_after = await self.deletion.finish(self._observe(resource), writer)
        else:
            recheck_after = await self._converge(resource, notes, writer)
        return self._conclude(writer, recheck_after)

    def gathering_time(self, key: Key) -> float:
        """A pass reads all of a cluster's Pods, so a larger cluster lets more changes gather before one."""
        return min(0.02 + self._pods_of.count(key) / 10_000, 1)

    def _observe(self, resource: RayObject) -> Observed:
        return Observed(resource, self._pods_of[resource.key], datetime.now(UTC))

    async def _converge(self, resource: RayObject, notes: Notes, writer: PodWriter) -> float:
        """Returns the seconds until the next pass is due."""
        blueprint = notes.blueprint
        if isinstance(blueprint, Blueprint):
            if may_hold(resource):
                resource = await self._take_stock(resource, blueprint)
            resource = await self.deletion.prepare(resource, blueprint.cluster)
            await self._provide(resource, blueprint, notes, writer.failures)

        observed = self._observe(resource)
        deadlines: Deadlines = []
        if observed.suspending:
            resource, deadlines = await self._suspend(observed, notes, writer)
        elif isinstance(blueprint, Blueprint):
            is_protected, deadlines = await self._protect(observed, blueprint, notes, writer.failures)
            if is_protected and await self._may_run(resource, blueprint, notes, writer.failures):
                deadlines += await self._run_pods(resource, blueprint, notes, writer)
        await self._reporter.report(self._observe(resource), notes, writer.failures)

        observed = self._observe(resource)
        deadlines += [notes.report_at, observed.next_stuck]
        waits = [(moment - observed.now).total_seconds() for moment in deadlines if moment]
        return max(min([self._settings.raycluster_requeue_seconds, *waits]), 0)

    async def _take_stock(self, resource: RayObject, blueprint: Blueprint) -> RayObject:
        """A failure ends the pass: going on without the hold would carry out the edits that must wait."""
        try:
            return await self._adoption.take_stock(blueprint, self._observe(resource))
        except Failure as failure:
            self._recorder.warning(resource, failure.reason, failure.action, failure.message)
            raise RetryError(failure.message, within=RETRY_WITHIN) from failure

    async def _provide(
        self, resource: RayObject, blueprint: Blueprint, notes: Notes, failures: list[Failure]
    ) -> None:
        """The children that a suspended cluster has too."""

        async def token() -> None:
            # Without Pods, nothing runs with the token that we remember, so a lost one need not come back.
            if not self._pods_of[resource.key]:
                notes.secret = None
            notes.secret = await self.prerequisites.ensure_token(resource, blueprint.cluster, notes)

        children = self.children.sync(resource, notes.children, self._pods_of[resource.key], failures)
        claim = self.prerequisites.ensure_claim(resource, blueprint.cluster)
        await together(noting(step, failures) for step in (children, token(), claim))
        failures.sort(key=str)

    async def _suspend(
        self, observed: Observed, notes: Notes, writer: PodWriter
    ) -> tuple[RayObject, Deadlines]:
        """Also returns the resource, since its status records the suspension before the first Pod goes."""
        resource = observed.resource
        if not observed.pods:
            await self._pods.confirm_none_is_coming(resource.key)
        elif not is_true(resource.status, SUSPENDING):
            resource = await self._reporter.report(observed, notes, writer.failures)
        await writer.carry_out([plan_teardown(self._observe(resource), "the cluster is suspended")])
        # A suspension that was called off ends with our own status write, which brings no pass to resume in.
        return resource, [] if observed.awaited or observed.wants_suspension else [observed.now]

    async def _protect(
        self, observed: Observed, blueprint: Blueprint, notes: Notes, failures: list[Failure]
    ) -> tuple[bool, Deadlines]:
        """Whether a new Pod would have the policies and certificates that the spec asks for."""
        has_policies = self.children.are_protecting(observed.resource, notes.children)
        if not blueprint.spec.tls_options.enabled:
            return has_policies, []
        has_certificates, due = await self.certificates.provide(blueprint.cluster, observed, failures)
        return has_policies and has_certificates, [due]

    async def _may_run(
        self, resource: RayObject, blueprint: Blueprint, notes: Notes, failures: list[Failure]
    ) -> bool:
        """The gang comes last, so that a cluster which cannot start asks for no quota."""
        observed = self._observe(resource)
        if blueprint.cluster.generates_token and notes.secret is None:
            return False
        if observed.head is None and not await self._may_start_head(resource, blueprint, failures):
            return False
        return not self.gangs or await self._has_gang(self.gangs, blueprint, observed, failures)

    async def _may_start_head(
        self, resource: RayObject, blueprint: Blueprint, failures: list[Failure]
    ) -> bool:
        if eraser := self.deletion.eraser_of(blueprint.cluster):
            message = f"Deleted RayCluster {eraser.key} may still erase the same storage namespace in Redis"
            failures.append(Failure("WaitingForRedisCleanup", "Create", message))
            return False
        if not self.prerequisites.has_claim(resource, blueprint.cluster):
            return False
        return await noting(self.prerequisites.check_supplied(blueprint.cluster), failures)

    async def _has_gang(
        self, gangs: Gangs, blueprint: Blueprint, observed: Observed, failures: list[Failure]
    ) -> bool:
        if gangs.scheduler.leaves_to_job(blueprint.cluster):
            return True
        try:
            return await gangs.provide(observed.resource, Gang(blueprint.cluster), observed.pods)
        except Failure as failure:
            failures.append(failure)
            return gangs.exists(observed.resource)

    async def _run_pods(
        self, resource: RayObject, blueprint: Blueprint, notes: Notes, writer: PodWriter
    ) -> Deadlines:
        # It may have been deleted during this pass, and its job may count on no Pod coming any more.
        current = self._clusters.get(resource.key)
        if current is None or current.deleting or current.meta.uid != resource.meta.uid:
            return []
        observed = self._observe(resource)
        notes.history.prune(observed, blueprint.worker_hashes)
        plans = plan_pods(blueprint, observed, notes.history)
        cluster = blueprint.cluster.with_secret(notes.secret.name if notes.secret else None)
        await writer.carry_out(plans, cluster)
        await noting(self._adoption.stamp_pods(blueprint, self._observe(resource).pods), writer.failures)
        return [plan.recheck_at for plan in plans]

    def _conclude(self, writer: PodWriter, recheck_after: float | None) -> Result:
        # One Event for each reason, however many groups share it.
        for failure in {each.reason: each for each in reversed(writer.failures)}.values():
            self._recorder.warning(writer.resource, failure.reason, failure.action, failure.message)
        if writer.failures:
            within = RETRY_WITHIN if recheck_after is None else min(RETRY_WITHIN, recheck_after)
            raise RetryError(writer.failures[0].message, within=within)
        # A pass that wrote much was probably cut short, and the next need not wait for changes to gather.
        return Result(0 if writer.written >= LEAST_SHARE else recheck_after)
