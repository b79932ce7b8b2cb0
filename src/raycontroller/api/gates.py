"""Feature gates, under the names that `--feature-gates` takes."""

from enum import StrEnum


class Gate(StrEnum):
    GCS_FAULT_TOLERANCE_EMBEDDED_STORAGE = "GCSFaultToleranceEmbeddedStorage"
    KUBERNETES_WAS = "KubernetesWAS"
    RAY_CLUSTER_HISTORY_SERVER = "RayClusterHistoryServer"
    RAY_CLUSTER_MTLS = "RayClusterMTLS"
    RAY_CLUSTER_NETWORK_POLICY = "RayClusterNetworkPolicy"
    RAY_CLUSTER_STATUS_CONDITIONS = "RayClusterStatusConditions"
    RAY_CRON_JOB = "RayCronJob"
    RAY_JOB_DELETION_POLICY = "RayJobDeletionPolicy"
    RAY_MULTI_HOST_INDEXING = "RayMultiHostIndexing"
    RAY_SERVICE_INCREMENTAL_UPGRADE = "RayServiceIncrementalUpgrade"
    SIDECAR_SUBMITTER_RESTART = "SidecarSubmitterRestart"


DEFAULT_GATES = frozenset(
    {
        Gate.RAY_CLUSTER_STATUS_CONDITIONS,
        Gate.RAY_CRON_JOB,
        Gate.RAY_JOB_DELETION_POLICY,
        Gate.RAY_MULTI_HOST_INDEXING,
        Gate.RAY_SERVICE_INCREMENTAL_UPGRADE,
    }
)
