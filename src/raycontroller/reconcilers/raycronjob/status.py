"""A RayCronJob's status."""

from dataclasses import replace
from datetime import datetime

from raycontroller.api.resources import RAY_JOBS
from raycontroller.kube.objects import Manifest, format_time, parse_time
from raycontroller.reconcilers.raycronjob.jobs import has_succeeded
from raycontroller.reconcilers.raycronjob.planning import Observed, Reason
from raycontroller.runtime.conditions import STALLED, Condition, render_conditions

MAX_ACTIVE = 100


def cron_status(observed: Observed, ready: Condition, previous: Manifest) -> Manifest:
    conditions = [ready]
    if not ready.status and ready.reason not in (Reason.SUSPENDED, Reason.MISSED):
        conditions.append(replace(ready, type=STALLED, status=True))
    kind = {"apiVersion": RAY_JOBS.api_version, "kind": RAY_JOBS.kind}
    generation = observed.cron.meta.generation
    successes = [job.status.get("endTime") for job in observed.jobs if has_succeeded(job)]
    status = {
        "conditions": render_conditions(conditions, previous, generation, observed.now),
        "active": [kind | job.key._asdict() | {"uid": job.meta.uid} for job in observed.active[:MAX_ACTIVE]],
        "lastScheduleTime": _latest(observed.last_schedule_time),
        "lastSuccessfulTime": _latest(*map(parse_time, [previous.get("lastSuccessfulTime"), *successes])),
        "observedGeneration": generation,
    }
    return {field: value for field, value in status.items() if value}


def _latest(*moments: datetime | None) -> str | None:
    return format_time(max(filter(None, moments))) if any(moments) else None
