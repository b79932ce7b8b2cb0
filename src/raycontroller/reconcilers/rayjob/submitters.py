"""A submitter Job and a submitter sidecar, seen as one thing."""

from collections.abc import Sequence
from typing import NamedTuple

from raycontroller.api import labels
from raycontroller.api.gates import Gate
from raycontroller.api.rayjob import SUBMITTER_CONTAINER
from raycontroller.reconcilers.objects import Job, RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.settings import Settings

_SIDECAR_RESTARTS = 2


class Submitter(NamedTuple):
    name: str
    """For messages."""
    ticket: str | None
    """None for a program that is not ours: the user's, or KubeRay's."""
    succeeded: bool | None = None
    trouble: str = ""

    @property
    def active(self) -> bool:
        return self.succeeded is None


def job_submitter(job: Job, pods: Sequence[Pod]) -> Submitter:
    newest = max(filter(job.controls, pods), key=lambda pod: pod.meta.created, default=None)
    trouble = "" if newest else "it has no Pod; see its Events"
    if newest and newest.state.trouble:
        trouble = f"Pod {newest.name}: {newest.state.trouble.reason}: {newest.state.trouble.message}"
    return Submitter(
        f"Job {job.name}", job.meta.annotations.get(labels.SUBMITTER_TICKET), job.succeeded, trouble
    )


def sidecar_submitter(cluster: RayObject, head: Pod | None, settings: Settings) -> Submitter:
    submitter = Submitter(
        f"container {SUBMITTER_CONTAINER}", cluster.meta.annotations.get(labels.SUBMITTER_TICKET)
    )
    restarts = _SIDECAR_RESTARTS if Gate.SIDECAR_SUBMITTER_RESTART in settings.gates else 0
    for each in head.state.exits if head else ():
        if each.container == SUBMITTER_CONTAINER and (each.code == 0 or each.restarts >= restarts):
            return submitter._replace(succeeded=each.code == 0, trouble=f"it exited with code {each.code}")
    return submitter
