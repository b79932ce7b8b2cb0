"""The rows of docs/differences.md that KubeRay's samples show. A rule says where, and what may differ."""

from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from e2e.compare import evidence, scripts
from e2e.compare.differences import Difference
from e2e.compare.evidence import added, changed, dropped
from e2e.compare.spelling import FIRST, PARAMS
from raycontroller.api import labels
from raycontroller.api.raycluster.history import COLLECTOR_CONTAINER
from raycontroller.api.raycluster.security import TLS_WAIT_CONTAINER
from raycontroller.api.rayjob import SUBMITTER_CONTAINER
from raycontroller.manifests.hashes import TEMPLATE_HASH
from raycontroller.manifests.metadata import APP_LABELS
from raycontroller.runtime.merge import OUR_FIELDS


class Rule(NamedTuple):
    row: str
    """How its row starts."""
    places: Sequence[str]
    """Patterns for `Kind:field`. With no field, the whole object."""
    holds: Callable[[Difference], bool]


def documented_as(found: Difference) -> str | None:
    """The row that describes this difference."""
    place = f"{found.kind}:{found.field}"
    fitting = (rule for rule in RULES if any(fnmatchcase(place, each) for each in rule.places))
    return next((rule.row for rule in fitting if rule.holds(found)), None)


def _under(holders: Sequence[str], *fields: str) -> list[str]:
    return [f"{holder}.{field}" for holder in holders for field in fields]


def _metadata(kinds: str, section: str, *keys: str) -> list[str]:
    return _under([f"{kind}:metadata.{section}" for kind in kinds.split()], *keys)


_RAY = [f"Pod:spec.containers.{FIRST}"]
_AUTOSCALER = ["Pod:spec.containers.autoscaler"]
_COLLECTOR = [f"Pod:spec.containers.{COLLECTOR_CONTAINER}"]
_WAIT = ["Pod:spec.initContainers.wait-gcs-ready"]
_TLS_WAIT = [f"Pod:spec.initContainers.{TLS_WAIT_CONTAINER}"]
_SUBMITTERS = [
    f"Job:spec.template.spec.containers.{FIRST}",
    f"Pod:spec.containers.{SUBMITTER_CONTAINER}",
    f"RayCluster:spec.headGroupSpec.template.spec.containers.{SUBMITTER_CONTAINER}",
]
_RAY_CLIENTS = [*_RAY, *_AUTOSCALER, *_COLLECTOR, *_SUBMITTERS]
_ORIGIN = (labels.ORIGINATED_FROM_CRD, labels.ORIGINATED_FROM_NAME)
_JOB_CONDITIONS = ("Complete", "Failed", "Suspended")
_BASH = ["/bin/bash", "-c", "--"]
_KEPT_KINDS = (
    "Certificate Gateway HTTPRoute Ingress Issuer NetworkPolicy PodGroup RayCluster Role RoleBinding Service "
    "ServiceAccount"
)

# Rows that take more than one rule.
_LABELLED = "Caches hold only labelled objects"
_STARTUP = "A startup probe replaces the initial delays"
_GCS_WAIT = "`wait-gcs-ready` waits for the port"
_CERTIFICATE_WAIT = f"`{TLS_WAIT_CONTAINER}` looks every second"
_DRAIN = "A worker drains for its grace period"
_GENERATED = "Without a mode, a token is generated"
_ROLE = "The autoscaler's Role names its own RayCluster"
_POLICIES = "NetworkPolicies also admit the operator and the submitters"
_GANG = "A PodGroup has the labels of any other child"
_PROGRAM = "The submitter is a Python program"

RULES = (
    # Metadata. An Ingress has the annotations of its cluster.
    Rule(_LABELLED, _metadata("Service", "labels", labels.CLUSTER), evidence.names_its_cluster),
    Rule(
        _LABELLED,
        _metadata("Gateway HTTPRoute", "labels", *_ORIGIN),
        evidence.names_its_owner,
    ),
    Rule(
        f"Most children but Pods, Jobs and Secrets carry `{OUR_FIELDS}`",
        _metadata(_KEPT_KINDS, "annotations", OUR_FIELDS),
        added,
    ),
    Rule(
        "The version and hash annotations carry our own version",
        _metadata("Pod", "annotations", labels.OPERATOR_VERSION, labels.RECREATE_HASH)
        + _metadata("RayCluster Ingress", "annotations", labels.OPERATOR_VERSION, labels.PODS_HASH),
        changed,
    ),
    Rule(
        f"Pods have the annotation `{TEMPLATE_HASH}`",
        _metadata("Pod", "annotations", TEMPLATE_HASH)
        + _metadata("RayCluster Ingress", "annotations", labels.IN_PLACE_HASH, labels.SERVE_LEDGER)
        + _metadata("RayCluster Ingress Job", "annotations", labels.SUBMITTER_TICKET),
        added,
    ),
    # Pods
    Rule(
        "`RAY_USAGE_STATS_EXTRA_TAGS` has our own version",
        _under(_RAY, "env.RAY_USAGE_STATS_EXTRA_TAGS.value"),
        evidence.differs_in_version,
    ),
    Rule(_STARTUP, _under(_RAY, "livenessProbe", "readinessProbe"), scripts.probes_the_same),
    Rule(_STARTUP, _under(_RAY, "startupProbe"), scripts.is_startup_probe),
    Rule(_GCS_WAIT, _under(_WAIT, "args"), scripts.waits_for_the_same),
    Rule(
        _GCS_WAIT,
        _under(_WAIT, "env.*", "volumeMounts.*"),
        lambda found: dropped(found) and found.path[-1] not in ("FQ_RAY_IP", "RAY_IP"),
    ),
    Rule(_CERTIFICATE_WAIT, _under(_TLS_WAIT, "args"), scripts.checks_the_same_certificate),
    Rule(_CERTIFICATE_WAIT, _under(_TLS_WAIT, "command"), lambda found: found.ours == _BASH),
    Rule(_CERTIFICATE_WAIT, _under(_TLS_WAIT, "env.FQ_RAY_IP", "env.RAY_IP"), dropped),
    Rule(_DRAIN, _under(_RAY, "args"), scripts.launches_the_same),
    Rule(_DRAIN, _under(_RAY, "env.RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"), evidence.is_drain_timeout),
    Rule(_DRAIN, _under(_AUTOSCALER, "args"), scripts.is_made_interruptible),
    Rule(
        "Redis credentials, group `labels` and group `resources` are quoted",
        _under(_under(_RAY, PARAMS), "redis-username", "redis-password", "labels"),
        evidence.is_quoted,
    ),
    # Authentication
    Rule(_GENERATED, ["Secret:"], evidence.is_generated_secret),
    Rule(_GENERATED, _under(_RAY_CLIENTS, "env.RAY_AUTH_TOKEN"), evidence.reads_the_token),
    # Other children
    Rule(
        "The head Service selects by",
        _under(["Service:spec.selector"], labels.IDENTIFIER, labels.APP_NAME, labels.APP_CREATED_BY),
        dropped,
    ),
    Rule(_ROLE, ["Role:rules.patch pods", "Role:rules.patch pods/resize"], evidence.needs_no_resize),
    Rule(_ROLE, ["Role:rules.* rayclusters.ray.io"], evidence.is_narrowed_to_its_cluster),
    Rule(_POLICIES, ["NetworkPolicy:spec.ingress.*"], evidence.admits_submitters),
    Rule(_POLICIES, ["NetworkPolicy:spec.egress.*"], evidence.lets_dns_out),
    Rule(_GANG, _metadata("PodGroup", "labels", *APP_LABELS), added),
    Rule(_GANG, _metadata("PodGroup", "labels", labels.CLUSTER), evidence.names_its_cluster),
    Rule(_GANG, _metadata("PodGroup", "labels", *_ORIGIN), evidence.names_its_owner),
    Rule(
        "A PodGroup gets no `ray.io/` annotation", _metadata("PodGroup", "annotations", "ray.io/*"), dropped
    ),
    # Status
    Rule("Conditions `Ready` and `Stalled`", ["RayCluster:status.conditions.Ready"], added),
    Rule(
        "A job's status has conditions",
        ["RayJob:status.observedGeneration", *_under(["RayJob:status.conditions"], *_JOB_CONDITIONS)],
        added,
    ),
    Rule(
        "The status has `active`, conditions and more",
        _under(["RayCronJob:status"], "active", "conditions.Ready", "observedGeneration"),
        added,
    ),
    Rule(
        "`UpgradeInProgress` keeps the reason `Initializing`",
        ["RayService:status.conditions.UpgradeInProgress"],
        evidence.still_initializes,
    ),
    Rule(
        "A first cluster has no `lastTrafficMigratedTime`",
        ["RayService:status.activeServiceStatus.lastTrafficMigratedTime"],
        evidence.has_moved_no_traffic,
    ),
    Rule(
        "A head's `serviceAccountName` that no account can have is invalid",
        ["RayCluster:", *_under(["RayService:status"], "conditions.*", "pendingServiceStatus")],
        evidence.follows_from_a_bad_account,
    ),
    # RayJob
    Rule(
        f"A submitter's Pod has the label `{labels.SUBMITS_TO}`",
        [f"Job:spec.template.metadata.labels.{labels.SUBMITS_TO}"],
        evidence.names_its_cluster,
    ),
    Rule(_PROGRAM, _under(_SUBMITTERS, "args"), scripts.submits_the_same),
    Rule(
        _PROGRAM,
        _under(_SUBMITTERS, "command"),
        lambda found: (found.theirs, found.ours) == (["/bin/bash", "-ce", "--"], _BASH),
    ),
    Rule("In `InteractiveMode` the job's Service exists", ["Service:"], evidence.serves_a_waiting_job),
)
