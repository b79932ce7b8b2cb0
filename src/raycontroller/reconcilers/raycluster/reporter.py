"""Writes a RayCluster's status, when it is worth a write."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from raycontroller.api.gates import Gate
from raycontroller.api.validation import InvalidSpec
from raycontroller.kube.objects import Key, Manifest
from raycontroller.reconcilers.caches import cluster_services, ray_clusters
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.memory import Notes
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.reconcilers.raycluster.status import Report, shows_only_progress
from raycontroller.runtime.conditions import STALLED, find_condition
from raycontroller.runtime.events import Recorder
from raycontroller.runtime.failures import Failure
from raycontroller.runtime.manager import Manager
from raycontroller.settings import Settings

PROGRESS_DELAY = timedelta(seconds=0.25)
"""Mere progress waits this long for more, and for other clusters' passes. A status is the costliest write."""


class Reporter:
    def __init__(self, manager: Manager, settings: Settings, recorder: Recorder) -> None:
        self._clusters = ray_clusters(manager)
        self._services = cluster_services(manager)
        self._recorder = recorder
        self._shows_conditions = Gate.RAY_CLUSTER_STATUS_CONDITIONS in settings.gates

    async def report(self, observed: Observed, notes: Notes, failures: Sequence[Failure]) -> RayObject:
        """Returns the resource as it is stored now. A status that waits is due at `notes.report_at`."""
        resource, blueprint = observed.resource, notes.blueprint
        status = Report(observed, blueprint, self._head_service(resource, blueprint), failures).status()
        if shows_only_progress(status, resource.status):
            notes.report_at = notes.report_at or observed.now + PROGRESS_DELAY
            if observed.now < notes.report_at:
                return resource
        notes.report_at = None

        is_news = find_condition(status, STALLED) != find_condition(resource.status, STALLED)
        if not self._shows_conditions:
            del status["conditions"]
        stamp = ("lastUpdateTime", datetime.now(UTC))
        written = await self._clusters.write_status(resource, status, stamp=stamp)
        if isinstance(blueprint, InvalidSpec) and is_news and written is not resource:
            self._recorder.warning(resource, blueprint.reason, "Validate", str(blueprint))
        return written

    def _head_service(self, resource: RayObject, blueprint: Blueprint | InvalidSpec) -> Manifest | None:
        if isinstance(blueprint, Blueprint):
            name = blueprint.cluster.head_service_name
        else:
            name = resource.status.get("head", {}).get("serviceName", "")
        cached = self._services.get(Key(resource.meta.namespace, name))
        return cached.manifest if cached else None
