"""Proof that the harness can fail: parts of the operator to remove, and the rule that must then be broken."""

from dataclasses import dataclass
from unittest.mock import patch

from e2e.faults import rules


@dataclass(frozen=True)
class Safeguard:
    stand_ins: dict[str, object]
    """By the full name of what each replaces."""
    rule: str
    lifecycle: str
    step: str
    fault: tuple[str, str] | None = None
    """A write and what befalls it, if the rule holds otherwise."""

    def remove(self) -> None:
        """From this process. Raises if a name is no longer there."""
        for name, stand_in in self.stand_ins.items():
            patch(f"raycontroller.{name}", stand_in).start()


def _nothing(*_: object, **__: object) -> None:
    return None


async def _nothing_awaited(*_: object) -> None:
    return None


async def _same_session(*_: object, **__: object) -> str:
    return "any"


_HEAD = "create-pods.demo-head.1"

SAFEGUARDS = {
    "looking for a Pod whose reply was lost": Safeguard(
        {"informers.names.Names.doubt": _nothing},
        rules.ONE_HEAD,
        "cluster-scale",
        "create",
        (_HEAD, "lose-reply"),
    ),
    "reading our own writes": Safeguard(
        {"informers.store.Store.record": _nothing},
        rules.ONE_HEAD,
        "cluster-scale",
        "create",
        (_HEAD, "delay-watch:pods"),
    ),
    "asking who owns a Pod": Safeguard(
        {"kube.objects.Object.controls": lambda *_: True}, rules.OWN_PODS, "cluster-scale", "create"
    ),
    "remembering a submission": Safeguard(
        {
            "dashboard.client.Dashboard.session": _same_session,
            "reconcilers.rayjob.observed.Observed.was_submitted": False,
        },
        rules.ALLOWED_RUNS,
        "job-lost",
        "restart-ray",
    ),
    "waiting until a cluster serves": Safeguard(
        {"reconcilers.rayservice.rollout.why_not_serving": _nothing},
        rules.SERVED_TRAFFIC,
        "service-suspend",
        "create",
    ),
    "checking the Lease before a write": Safeguard(
        {"runtime.election.Elector.check": _nothing},
        rules.ONE_WRITER,
        "cluster-scale",
        "create",
        (_HEAD, "pause-leader"),
    ),
    "removing unwanted children": Safeguard(
        {"runtime.children.Children._delete": _nothing_awaited}, rules.SAME_STATE, "cluster-children", "trim"
    ),
}
