"""Validation of a RayCronJob."""

from collections.abc import Set
from datetime import tzinfo
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from tzlocal import get_localzone

from raycontroller.api.gates import Gate
from raycontroller.api.raycronjob import RayCronJobSpec
from raycontroller.api.raycronjob.schedule import BadSchedule, Schedule, parse_schedule
from raycontroller.api.validation.errors import InvalidSpec, reject, rejecting_types
from raycontroller.api.validation.job import parse_job_spec
from raycontroller.api.validation.names import check_name
from raycontroller.kube.objects import Manifest

# With the tick appended, it is still a valid name for a RayJob.
MAX_NAME_LENGTH = 36
_REASON = "InvalidRayCronJobSpec"

_zone_names = cache(available_timezones)


class CronJob(NamedTuple):
    spec: RayCronJobSpec
    schedule: Schedule


def parse_cron_job(manifest: Manifest, gates: Set[Gate]) -> CronJob:
    """A RayCronJob as the API server returns it. Raises InvalidSpec for the first fault."""
    reject(check_name(manifest["metadata"]["name"], MAX_NAME_LENGTH), _REASON)
    raw = manifest.get("spec", {})
    with rejecting_types("spec", _REASON):
        spec = RayCronJobSpec.model_validate(raw, by_name=False)
    try:
        schedule = parse_schedule(spec.schedule, _zone(spec.time_zone))
    except BadSchedule as error:
        raise InvalidSpec("spec.schedule", str(error), _REASON) from None
    parse_job_spec(raw["jobTemplate"], gates, annotations={}, field="spec.jobTemplate", reason=_REASON)
    return CronJob(spec, schedule)


def _zone(name: str | None) -> tzinfo:
    if name and name in _zone_names():
        return ZoneInfo(name)
    # "Local" is Go's word for it.
    if name not in (None, "Local"):
        raise InvalidSpec("spec.timeZone", "is not a known zone; use a name such as Europe/Paris", _REASON)
    try:
        return get_localzone()
    except LookupError, ValueError:
        raise InvalidSpec(
            "spec.timeZone", "is required, as the operator's TZ names no zone", _REASON
        ) from None
