"""Label, annotation and finalizer names. Ray, Kueue and users' own tools depend on them."""

# Labels.
APP_CREATED_BY = "app.kubernetes.io/created-by"
APP_NAME = "app.kubernetes.io/name"
CLUSTER = "ray.io/cluster"
CRON_JOB = "ray.io/cronjob-name"
GROUP = "ray.io/group"
HEADLESS_SERVICE = "ray.io/headless-worker-svc"
HOST_INDEX = "ray.io/replica-host-index"
IDENTIFIER = "ray.io/identifier"
IS_RAY_NODE = "ray.io/is-ray-node"
NODE_TYPE = "ray.io/node-type"
ORIGINATED_FROM_CRD = "ray.io/originated-from-crd"
ORIGINATED_FROM_NAME = "ray.io/originated-from-cr-name"
REPLICA_INDEX = "ray.io/worker-group-replica-index"
REPLICA_NAME = "ray.io/worker-group-replica-name"
SERVE = "ray.io/serve"
SUBMISSION_MODE = "ray.io/job-submission-mode"

# Values of NODE_TYPE.
HEAD = "head"
REDIS_CLEANUP = "redis-cleanup"
WORKER = "worker"

# The head's value of GROUP.
HEAD_GROUP = "headgroup"

# Annotations.
CRON_TICK = "ray.io/cronjob-scheduled-timestamp"
DISABLE_HEAD_RESTART = "ray.io/disable-provisioned-head-restart"
ENABLE_SERVE_SERVICE = "ray.io/enable-serve-service"
EXTERNAL_STORAGE_NAMESPACE = "ray.io/external-storage-namespace"
FT_DELETION_TIMEOUT = "ray.io/gcs-ft-deletion-timeout"
FT_ENABLED = "ray.io/ft-enabled"
IN_PLACE_RESIZE = "ray.io/ippr"
INGRESS_CLASS = "kubernetes.io/ingress.class"
OPERATOR_VERSION = "ray.io/kuberay-version"
OVERWRITE_COMMAND = "ray.io/overwrite-container-cmd"
PAUSED = "ray.io/paused"
RECREATE_HASH = "ray.io/upgrade-strategy-recreate-hash"
SUBMITTER_TICKET = "ray.io/submitter-ticket"

# Finalizers.
CRON_TICK_FINALIZER = "ray.io/cronjob-tick-finalizer"
IDLE_TERMINATION_FINALIZER = "ray.io/idle-termination-cleanup-finalizer"
RAY_JOB_FINALIZER = "ray.io/rayjob-finalizer"
REDIS_CLEANUP_FINALIZER = "ray.io/gcs-ft-redis-cleanup-finalizer"
