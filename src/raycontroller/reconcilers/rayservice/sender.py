"""Keeps a cluster's ledger, and makes the PUTs that are noted in it."""

from datetime import datetime
from functools import partial

from raycontroller.api import labels
from raycontroller.dashboard.client import Refusal
from raycontroller.dashboard.serve import ConfigRejected, deploy
from raycontroller.dashboard.transport import DashboardError
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.bookkeeping import next_ledger
from raycontroller.reconcilers.rayservice.cluster_writer import ClusterWriter
from raycontroller.reconcilers.rayservice.conditions import ROLLED_BACK
from raycontroller.reconcilers.rayservice.delivery import doubt, reject
from raycontroller.reconcilers.rayservice.ledger import Delivery, Ledger
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.reconcilers.rayservice.ray_link import RayLink
from raycontroller.runtime.conditions import STALLED
from raycontroller.runtime.events import Recorder

_PUT = "deploy"


class Sender:
    def __init__(self, link: RayLink, writer: ClusterWriter, recorder: Recorder) -> None:
        self._link, self._writer, self._recorder = link, writer, recorder

    async def sync(self, blueprint: Blueprint, observed: Observed, member: Member) -> None:
        """`observed` must be fresh: an answer from before the end of a PUT would make that look lost."""
        poller = self._link.serve_poller(observed.resource.key, member.resource)
        if poller is None:
            return
        before = ledger = member.stored_ledger
        has_ended, error = _PUT in poller.written, poller.written.get(_PUT)
        if ledger and has_ended:
            ledger = _with_outcome(ledger, error, observed.now)
        ledger, delivery = next_ledger(blueprint, observed, member, ledger, may_send=poller.writing is None)

        if delivery:
            # The next write may be stored though it fails, and this is not the outcome of its attempt.
            poller.written.pop(_PUT, None)
        if ledger and ledger != before:
            await self._writer.annotate(member, {labels.SERVE_LEDGER: ledger.encode()})
        if has_ended:
            poller.written.pop(_PUT, None)
        if delivery:
            poller.write(_PUT, partial(deploy, config=delivery.body))
        if before and before.attempt and ledger:
            self._tell(observed.resource, member, before.attempt.delivery, ledger, error)

    def _tell(
        self, service: RayObject, member: Member, sent: Delivery, ledger: Ledger, error: DashboardError | None
    ) -> None:
        """Ray's words stay out: they may quote the config, and Events and logs have more readers."""
        last = member.ledger.accepted
        is_resize = last is not None and last.capacity != sent.capacity and last.config == sent.config
        if ledger.accepted != sent or (ledger.attempt and ledger.attempt.delivery == sent):
            if error:
                reason = "FailedToUpdateTargetCapacity" if is_resize else "FailedToUpdateServeApplications"
                is_rays = isinstance(error, ConfigRejected | Refusal)
                why = f"Ray refused the Serve config; see the condition {STALLED}" if is_rays else error
                self._recorder.warning(service, reason, "Update", f"RayCluster {member.name}: {why}")
        elif is_resize:
            capacity = 100 if sent.capacity is None else sent.capacity
            note = f"Set the Serve capacity of RayCluster {member.name} to {capacity}%"
            self._recorder.normal(service, "UpdatedServeTargetCapacity", "Update", note)
        elif sent.rolled_back and last and last.rolled_back != sent.rolled_back:
            note = f"RayCluster {member.name}: {sent.rollback_note}"
            self._recorder.warning(service, ROLLED_BACK, "Update", note)
        else:
            note = f"Sent the Serve config to RayCluster {member.name}"
            self._recorder.normal(service, "UpdatedServeApplications", "Update", note)


def _with_outcome(ledger: Ledger, error: DashboardError | None, now: datetime) -> Ledger:
    if error is None:
        return ledger.accept()
    return reject(ledger, str(error)) if isinstance(error, ConfigRejected) else doubt(ledger, str(error), now)
