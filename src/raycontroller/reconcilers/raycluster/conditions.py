"""The types of a RayCluster's conditions."""

READY = "Ready"
HEAD_POD_READY = "HeadPodReady"
PROVISIONED = "RayClusterProvisioned"
REPLICA_FAILURE = "ReplicaFailure"
SUSPENDED = "RayClusterSuspended"
SUSPENDING = "RayClusterSuspending"
