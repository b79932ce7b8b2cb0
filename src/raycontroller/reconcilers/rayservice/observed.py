"""A RayService and its clusters at one moment: all that decisions and the status are made from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from raycontroller.api.resources import RAY_SERVICES
from raycontroller.api.validation.salvage import salvage_field
from raycontroller.manifests.scheduling.kueue import was_admitted_as
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.rayservice.conditions import INITIALIZING, READY, SUSPENDING, TIMED_OUT
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.roles import Roles
from raycontroller.reconcilers.rayservice.routing import Routing
from raycontroller.runtime.conditions import find_condition, is_true, transition_time


@dataclass(frozen=True)
class Observed:
    resource: RayObject
    members: Mapping[str, Member]
    """The clusters that it controls, by name. A name in the status counts only if it is one of these."""
    now: datetime
    routing: Routing = field(default_factory=Routing)
    stepped_at: datetime | None = None
    """When this process last changed the roles."""
    pending_name_is_taken: bool = False
    """Whether any RayCluster has it, ours or not."""

    @cached_property
    def roles(self) -> Roles:
        return Roles.of(self.resource.status)

    @property
    def active(self) -> Member | None:
        return self._live(self.roles.active)

    @property
    def pending(self) -> Member | None:
        return self._live(self.roles.pending)

    @property
    def in_use(self) -> list[Member]:
        return [member for member in (self.active, self.pending) if member]

    @property
    def retiring(self) -> list[Member]:
        """Those that have no role."""
        others = self.members.keys() - {self.roles.active, self.roles.pending}
        return [member for name in sorted(others) if (member := self._live(name))]

    @property
    def is_reported(self) -> bool:
        """Whether the stored status is about this spec."""
        return self.resource.status.get("observedGeneration") == self.resource.meta.generation

    @property
    def wants_suspension(self) -> bool:
        # From the stored spec, so that an invalid service can still be suspended.
        return salvage_field(self.resource.spec, "suspend", default=False)

    @property
    def is_evicted(self) -> bool:
        """Whether Kueue has taken an admission back.

        It sets only `rayClusterConfig.suspend`, and waits for the service to stop being ready. It may also
        suspend a cluster, but resumes none.
        """
        config = self.resource.spec.get("rayClusterConfig", {})
        specs = [config, *(member.resource.spec for member in self.in_use)]
        admitted = [spec for spec in specs if was_admitted_as(RAY_SERVICES, spec)]
        suspended = (salvage_field(spec, "suspend", default=False) for spec in (config, *admitted))
        return bool(admitted) and any(suspended)

    @property
    def suspending(self) -> bool:
        """Once begun, a suspension finishes: Kueue has promised the quota to someone else."""
        return self.wants_suspension or self.is_evicted or is_true(self.resource.status, SUSPENDING)

    @property
    def ready_reason(self) -> str:
        ready = find_condition(self.resource.status, READY)
        return ready.reason if ready else ""

    def has_timed_out(self, timeout: timedelta | None) -> bool:
        """It is final, until the service is suspended."""
        since = transition_time(self.resource.status, READY)
        if self.ready_reason == INITIALIZING and since and timeout and not self.routing.endpoints:
            return self.now >= since + timeout
        return self.ready_reason == TIMED_OUT

    def _live(self, name: str) -> Member | None:
        member = self.members.get(name)
        return member if member and not member.resource.deleting else None
