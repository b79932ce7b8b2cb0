"""What the controller of every Ray kind does alike."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import structlog
from prometheus_client import REGISTRY

from raycontroller.api import labels
from raycontroller.informers.collection import Collection
from raycontroller.informers.store import Change
from raycontroller.kube.objects import Key
from raycontroller.reconcilers.metrics import ResourceGauge, ResourceMetrics
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.stalls import telling_stalls
from raycontroller.runtime.controller import Controller
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.reconcile import Reconcile, Result
from raycontroller.runtime.watches import Watch, intent_changed, itself
from raycontroller.settings import Settings


def add_ray_controller(
    manager: Manager,
    settings: Settings,
    resources: Collection[RayObject],
    reconcile: Reconcile,
    watches: Iterable[Watch[Any]],
    gauges: Sequence[ResourceGauge] = (),
    *,
    stop_polling: Callable[[Key], None] = lambda key: None,
) -> Controller:
    """`reconcile` never sees a resource that is paused, or that another controller manages."""
    kind = resources.resource.kind
    log = structlog.get_logger(logger_name=f"controllers.{kind}")
    if manager.dry_run:
        reconcile = telling_stalls(resources, reconcile)

    async def reconcile_if_ours(key: Key) -> Result:
        resource = resources.get(key)
        if resource and (resource.paused or resource.managed_elsewhere):
            # No pass would notice the head's end, and its token would go to the next Pod at that address.
            stop_polling(key)
            return Result()
        return await reconcile(key)

    # A pause allows no status and no Event, so the log is all that can tell of it.
    def log_pause(change: Change[RayObject]) -> None:
        if change.new and change.new.paused != (change.old is not None and change.old.paused):
            message = f"Paused by the annotation {labels.PAUSED}" if change.new.paused else "No longer paused"
            log.info(message, **{kind: change.new.key._asdict()})

    resources.store.subscribe(log_pause)
    if settings.enable_metrics:
        REGISTRY.register(ResourceMetrics(resources.store, gauges))
    # In a dry run, a new status is another operator's, and so is news.
    watches = [itself(resources, when=None if manager.dry_run else intent_changed), *watches]
    return manager.add_controller(
        kind, reconcile_if_ours, watches=watches, workers=settings.reconcile_concurrency
    )
