"""Gang schedulers: what each wants on Pods, and which objects it needs beside them.

None of it enters a template hash, so choosing another scheduler restarts no Pod.
"""

from collections.abc import Mapping

from raycontroller.api.gates import Gate
from raycontroller.kube.objects import Meta
from raycontroller.manifests.scheduling import kueue
from raycontroller.manifests.scheduling.coscheduling import Coscheduling
from raycontroller.manifests.scheduling.gang import GANG_LABEL
from raycontroller.manifests.scheduling.kai import Kai
from raycontroller.manifests.scheduling.scheduler import Scheduler
from raycontroller.manifests.scheduling.volcano import PRIORITY_CLASS, Volcano
from raycontroller.manifests.scheduling.workload_aware import WorkloadAware
from raycontroller.manifests.scheduling.yunikorn import YuniKorn
from raycontroller.settings import Settings

_BY_NAME: Mapping[str | None, Scheduler] = {
    "kai-scheduler": Kai(),
    "scheduler-plugins": Coscheduling(),
    "volcano": Volcano(),
    "yunikorn": YuniKorn(),
}
_WORKLOAD_AWARE = WorkloadAware()
_INPUT_LABELS = (
    GANG_LABEL,
    PRIORITY_CLASS,
    "kai.scheduler/",
    "volcano.sh/",
    "yunikorn.apache.org/",
)


def chosen_scheduler(settings: Settings) -> Scheduler | None:
    if Gate.KUBERNETES_WAS in settings.gates:
        return _WORKLOAD_AWARE
    return _BY_NAME.get("volcano" if settings.enable_batch_scheduler else settings.batch_scheduler)


def scheduling_labels(meta: Meta, *, with_kueue: bool) -> dict[str, str]:
    """The labels by which users instruct a gang scheduler."""
    prefixes = (*_INPUT_LABELS, kueue.PREFIX) if with_kueue else _INPUT_LABELS
    return {key: value for key, value in meta.labels.items() if key.startswith(prefixes)}
