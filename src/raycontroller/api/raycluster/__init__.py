"""The RayCluster kind."""

from raycontroller.api.raycluster.autoscaling import AutoscalerOptions, IdleTerminationOptions
from raycontroller.api.raycluster.fault_tolerance import (
    GCS_STORAGE_PATH,
    GCS_STORAGE_VOLUME,
    GcsFaultToleranceOptions,
    GcsStorage,
    RedisCredential,
)
from raycontroller.api.raycluster.groups import (
    GroupSpec,
    HeadGroupSpec,
    IngressOptions,
    PodDisruptionBudget,
    ScaleStrategy,
    WorkerGroupSpec,
)
from raycontroller.api.raycluster.security import AuthOptions
from raycontroller.api.raycluster.spec import (
    AUTOSCALER_V2_VARIABLE,
    MULTI_KUEUE,
    THIS_OPERATOR,
    RayClusterSpec,
)
from raycontroller.api.raycluster.status import HeadInfo, RayClusterStatus
from raycontroller.api.raycluster.upgrade import RollingUpdate, RolloutLimits, UpgradeStrategy

__all__ = [
    "AUTOSCALER_V2_VARIABLE",
    "GCS_STORAGE_PATH",
    "GCS_STORAGE_VOLUME",
    "MULTI_KUEUE",
    "THIS_OPERATOR",
    "AuthOptions",
    "AutoscalerOptions",
    "GcsFaultToleranceOptions",
    "GcsStorage",
    "GroupSpec",
    "HeadGroupSpec",
    "HeadInfo",
    "IdleTerminationOptions",
    "IngressOptions",
    "PodDisruptionBudget",
    "RayClusterSpec",
    "RayClusterStatus",
    "RedisCredential",
    "RollingUpdate",
    "RolloutLimits",
    "ScaleStrategy",
    "UpgradeStrategy",
    "WorkerGroupSpec",
]
