"""Everything that can be set when the operator starts.

Each field names the flag, config-file key or environment variable that sets it. The command line, the file
reader and the help text are derived from these declarations, so a new setting needs one new field.
"""

from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.setting_types import (
    Address,
    BatchScheduler,
    Concurrency,
    Count,
    Domain,
    Encoder,
    File,
    Listener,
    LogLevel,
    Manifests,
    Namespace,
    Namespaces,
    Rate,
    Surroundings,
    TimeEncoding,
)


class Source(NamedTuple):
    """Where users give a setting."""

    flag: str | None = None
    key: str | None = None
    variable: str | None = None


def _setting(default: object, description: str, **source: str) -> Any:
    return Field(default, description=description, json_schema_extra=dict(source))


class Settings(BaseModel):
    """`Settings()` holds the defaults; only the command line reads flags, files and the environment."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    # The process
    kubeconfig: File | None = _setting(
        None,
        "Kubeconfig to use. Without it: $KUBECONFIG, the Pod's service account, then ~/.kube/config.",
        flag="kubeconfig",
    )
    dry_run: bool = _setting(
        False, "Take no Lease, write nothing, and log what would be written.", flag="dry-run"
    )
    metrics_addr: Listener = _setting(
        Address("", 8080), "Where /metrics is served; 0 turns it off.", flag="metrics-addr", key="metricsAddr"
    )
    probe_addr: Listener = _setting(
        Address("", 8082),
        "Where /healthz and /readyz are served; 0 turns them off.",
        flag="health-probe-bind-address",
        key="probeAddr",
    )
    enable_metrics: bool = _setting(
        True, "Add the kuberay_* series to /metrics.", flag="enable-metrics", key="enableMetrics"
    )
    enable_leader_election: bool = _setting(
        True,
        "Reconcile only while holding the Lease, so that several replicas can run.",
        flag="enable-leader-election",
        key="enableLeaderElection",
    )
    leader_election_namespace: Namespace | None = _setting(
        None,
        "Namespace of the Lease. Without it, the operator's own.",
        flag="leader-election-namespace",
        key="leaderElectionNamespace",
    )
    watch_namespaces: Namespaces = _setting(
        (),
        "Comma-separated namespaces to manage. Without it, all.",
        flag="watch-namespace",
        key="watchNamespace",
    )
    reconcile_concurrency: Concurrency = _setting(
        32,
        "How many resources of one kind are reconciled at once.",
        flag="reconcile-concurrency",
        key="reconcileConcurrency",
    )
    qps: Rate | None = _setting(
        None, "Most requests a second to the API server. Without it, no limit.", flag="qps", key="qps"
    )
    burst: Count | None = _setting(
        None,
        "How many requests may go at once before the qps limit holds them back.",
        flag="burst",
        key="burst",
    )
    use_kubernetes_proxy: bool = _setting(
        False,
        "Reach Ray through the API server's proxy, for an operator outside the Pod network.",
        flag="use-kubernetes-proxy",
        key="useKubernetesProxy",
    )
    gates: frozenset[Gate] = _setting(
        DEFAULT_GATES, "Gates to change, as Name=true,Other=false.", flag="feature-gates"
    )
    batch_scheduler: BatchScheduler | None = _setting(
        None,
        "Gang scheduler for Pods: volcano, yunikorn, kai-scheduler or scheduler-plugins.",
        flag="batch-scheduler",
        key="batchScheduler",
    )
    enable_batch_scheduler: bool = _setting(
        False,
        "Means --batch-scheduler=volcano.",
        flag="enable-batch-scheduler",
        key="enableBatchScheduler",
    )
    enable_webhooks: bool = _setting(False, "Serve the validating webhooks.", variable="ENABLE_WEBHOOKS")
    webhook_addr: Listener = _setting(
        Address("", 9443), "Where the webhooks are served.", flag="webhook-bind-address"
    )
    webhook_cert_dir: File = _setting(
        Path("/tmp/k8s-webhook-server/serving-certs"),
        "Folder with the webhooks' tls.crt and tls.key.",
        flag="webhook-cert-dir",
    )
    surroundings: Surroundings = _setting(Surroundings(), "Found at start-up, for NetworkPolicies.")

    # Logs
    log_file: File | None = _setting(
        None, "Also log to this file, which is rotated.", flag="log-file-path", key="logFile"
    )
    log_file_encoder: Encoder = _setting("json", "Format of the log file.", flag="log-file-encoder")
    log_stdout_encoder: Encoder = _setting("json", "Format of the log on stderr.", flag="log-stdout-encoder")
    zap_encoder: Encoder = _setting(
        "json", "Format of the log on stderr, unless --log-stdout-encoder is given.", flag="zap-encoder"
    )
    zap_log_level: LogLevel = _setting(
        "info", "Lowest level logged on stderr; a positive number means debug.", flag="zap-log-level"
    )
    zap_stacktrace_level: LogLevel = _setting(
        "error", "Lowest level at which an exception's stack trace is logged.", flag="zap-stacktrace-level"
    )
    zap_time_encoding: TimeEncoding = _setting("iso8601", "Format of timestamps.", flag="zap-time-encoding")
    zap_devel: bool = _setting(
        False, "Default to the debug level, and to stack traces from warn up.", flag="zap-devel"
    )

    # What every Ray Pod gets
    head_sidecar_containers: Manifests = _setting(
        (), "Containers appended to every head Pod.", key="headSidecarContainers"
    )
    worker_sidecar_containers: Manifests = _setting(
        (), "Containers appended to every worker Pod.", key="workerSidecarContainers"
    )
    default_container_envs: Manifests = _setting(
        (), "Variables for every Ray container that does not set them itself.", key="defaultContainerEnvs"
    )
    default_pod_labels: dict[str, str] = _setting(
        {}, "Labels for every Ray Pod that does not set them itself.", key="defaultPodLabels"
    )
    default_pod_annotations: dict[str, str] = _setting(
        {}, "Annotations for every Ray Pod that does not set them itself.", key="defaultPodAnnotations"
    )

    # RayCluster
    cluster_domain: Domain = _setting(
        "cluster.local", "DNS suffix of the cluster's Services.", variable="CLUSTER_DOMAIN"
    )
    enable_init_container_injection: bool = _setting(
        True,
        "Give workers an init container that waits for the head.",
        variable="ENABLE_INIT_CONTAINER_INJECTION",
    )
    enable_probes_injection: bool = _setting(
        True, "Give probes to Ray containers that have none.", variable="ENABLE_PROBES_INJECTION"
    )
    enable_gcs_ft_redis_cleanup: bool = _setting(
        True,
        "Erase a fault-tolerant cluster's Redis data on deletion.",
        variable="ENABLE_GCS_FT_REDIS_CLEANUP",
    )
    enable_random_pod_delete: bool = _setting(
        False,
        "With the autoscaler on, also delete surplus workers that it did not name.",
        variable="ENABLE_RANDOM_POD_DELETE",
    )
    enable_ray_head_cluster_ip_service: bool = _setting(
        False,
        "Give the head Service a cluster IP; otherwise it is headless.",
        variable="ENABLE_RAY_HEAD_CLUSTER_IP_SERVICE",
    )
    enable_deterministic_head_pod_name: bool = _setting(
        False, "Name head Pods without a random suffix.", variable="ENABLE_DETERMINISTIC_HEAD_POD_NAME"
    )
    enable_login_shell: bool = _setting(
        False, "Run generated commands in a login shell.", variable="ENABLE_LOGIN_SHELL"
    )
    use_ingress_on_openshift: bool = _setting(
        False, "On OpenShift, create an Ingress in place of a Route.", variable="USE_INGRESS_ON_OPENSHIFT"
    )
    raycluster_requeue_seconds: PositiveInt = _setting(
        300,
        "Seconds between checks of a settled RayCluster.",
        variable="RAYCLUSTER_DEFAULT_REQUEUE_SECONDS_ENV",
    )

    # RayJob and RayService
    delete_rayjob_after_job_finishes: bool = _setting(
        False,
        "With shutdownAfterJobFinishes, delete the RayJob as well as its cluster.",
        variable="DELETE_RAYJOB_CR_AFTER_JOB_FINISHES",
    )
    rayjob_status_check_timeout_seconds: Count = _setting(
        300,
        "Seconds for which a job's status may be unreadable before the RayJob fails.",
        variable="RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS",
    )
    rayjob_transition_grace_seconds: NonNegativeInt = _setting(
        300,
        "Seconds that a RayJob waits for its submitter after the job has ended.",
        variable="RAYJOB_DEPLOYMENT_STATUS_TRANSITION_GRACE_PERIOD_SECONDS",
    )
    enable_zero_downtime: bool = _setting(
        True,
        "Upgrade a RayService that sets no upgradeStrategy by starting a new cluster.",
        variable="ENABLE_ZERO_DOWNTIME",
    )


SOURCES = {name: Source(**field.json_schema_extra) for name, field in Settings.model_fields.items()}  # type: ignore[arg-type]
