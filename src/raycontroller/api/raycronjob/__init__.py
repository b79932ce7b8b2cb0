"""The RayCronJob kind."""

from raycontroller.api.raycronjob.spec import RayCronJobSpec
from raycontroller.api.raycronjob.status import RayCronJobStatus

__all__ = ["RayCronJobSpec", "RayCronJobStatus"]
