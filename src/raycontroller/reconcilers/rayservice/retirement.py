"""When a cluster that has lost its role is deleted."""

from datetime import timedelta
from enum import Enum, auto

from raycontroller.api import labels
from raycontroller.api.rayservice import DEFAULT_DELETION_DELAY, DEFAULT_DRAIN_TIMEOUT
from raycontroller.api.validation.salvage import salvage_field
from raycontroller.kube.objects import parse_time
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed

SWITCH_TIME = timedelta(seconds=2)
"""For the nodes to follow a changed Service. The deletion delay starts after it."""
REPORT_SECONDS = 11
"""Ray's processes report their metrics every 10 s."""


class Retirement(Enum):
    STILL_ROUTED = auto()
    """A Service or the route could not be changed yet, and leads to it."""
    UNDATED = auto()
    """The time at which it lost its role has yet to be noted on it."""
    DELAYED = auto()
    WATCHED = auto()
    """Still delayed, but asked for requests already, so that the answer is there when the delay ends."""
    DRAINING = auto()
    """It goes as soon as it has no request in flight."""
    OVERDUE = auto()


def retirement_of(member: Member, observed: Observed) -> Retirement:
    if observed.routing.leads_to(member.name):
        return Retirement.STILL_ROUTED
    since = parse_time(member.resource.meta.annotations.get(labels.RETIRED_AT))
    if since is None:
        return Retirement.UNDATED
    spec, age = observed.resource.spec, (observed.now - since - SWITCH_TIME).total_seconds()
    delay = _delay(observed)
    if age < delay:
        is_near = delay - age <= watch_seconds(observed) + SWITCH_TIME.total_seconds()
        return Retirement.WATCHED if is_near else Retirement.DELAYED
    timeout = salvage_field(spec, "rayClusterDrainTimeoutSeconds", default=DEFAULT_DRAIN_TIMEOUT)
    return Retirement.OVERDUE if age >= delay + timeout else Retirement.DRAINING


def watch_seconds(observed: Observed) -> int:
    """Two reports if the delay has room for them, since another scraper can take one."""
    return min(max(_delay(observed), REPORT_SECONDS), 2 * REPORT_SECONDS)


def _delay(observed: Observed) -> int:
    # From the stored spec, since deletions go on while that is invalid.
    spec = observed.resource.spec
    return salvage_field(spec, "rayClusterDeletionDelaySeconds", default=DEFAULT_DELETION_DELAY)
