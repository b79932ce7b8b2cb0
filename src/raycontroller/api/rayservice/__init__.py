"""The RayService kind."""

from raycontroller.api.rayservice.spec import (
    DEFAULT_DELETION_DELAY,
    DEFAULT_DRAIN_TIMEOUT,
    INCREMENTAL,
    ClusterUpgradeOptions,
    RayServiceSpec,
)
from raycontroller.api.rayservice.status import RayServiceStatus
from raycontroller.api.rayservice.structured import StructuredServeConfig

__all__ = [
    "DEFAULT_DELETION_DELAY",
    "DEFAULT_DRAIN_TIMEOUT",
    "INCREMENTAL",
    "ClusterUpgradeOptions",
    "RayServiceSpec",
    "RayServiceStatus",
    "StructuredServeConfig",
]
