"""The differences that docs/differences.md lists. A rule excuses a field only if the values bear it out."""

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
from raycontroller.manifests.rayjob.program import SUPPLIED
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
_BASH = ["/bin/bash", "-c", "--"]
_TOKEN, _MODE = "env.RAY_AUTH_TOKEN", "env.RAY_AUTH_MODE"

# Rows that take more than one rule.
_LABELLED = "Caches hold only labelled objects"
_STARTUP = "A startup probe replaces the initial delays"
_GCS_WAIT = "`wait-gcs-ready` waits for the port"
_CERTIFICATE_WAIT = f"`{TLS_WAIT_CONTAINER}` looks every second"
_DRAIN = "A worker drains for its grace period"
_GENERATED = "Without a mode, a token is generated"
_ROLE = "The autoscaler's Role names its own RayCluster"
_POLICIES = "NetworkPolicies also admit the operator and the submitters"
_PROGRAM = "The submitter is a Python program"

RULES = (
    # Metadata. An Ingress has the annotations of its cluster.
    Rule(_LABELLED, _metadata("Service", "labels", labels.CLUSTER), evidence.names_its_cluster),
    Rule(
        _LABELLED,
        _metadata("Gateway HTTPRoute", "labels", labels.ORIGINATED_FROM_CRD, labels.ORIGINATED_FROM_NAME),
        evidence.names_its_owner,
    ),
    Rule(f"They carry the annotation `{OUR_FIELDS}`", _metadata("*", "annotations", OUR_FIELDS), added),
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
        "Custom ports reach the Services",
        ["Service:spec.ports.*", *_under(_RAY, "ports.metrics.containerPort")],
        evidence.follows_a_param,
    ),
    Rule(
        "Redis credentials, group `labels` and group `resources` are quoted",
        _under(_under(_RAY, PARAMS), "redis-username", "redis-password", "labels"),
        evidence.is_quoted,
    ),
    Rule("Values of `rayStartParams` are trimmed", _under(_RAY, f"{PARAMS}.*"), evidence.is_trimmed),
    Rule(
        "A backslash-escaped `resources` param",
        _under(_under(_RAY, PARAMS), "num-gpus", "resources"),
        evidence.is_derived_despite_backslashes,
    ),
    # Authentication
    Rule(_GENERATED, ["Secret:"], evidence.is_generated_secret),
    Rule(_GENERATED, _under(_RAY_CLIENTS, _TOKEN), evidence.reads_the_token),
    Rule("`mode: disabled` turns authentication off", _under(_RAY_CLIENTS, _MODE), evidence.turns_auth_off),
    Rule(
        "The head's own token or mode is passed on",
        _under(_RAY_CLIENTS, _MODE, _TOKEN, "env.RAY_AUTH_TOKEN_PATH"),
        evidence.comes_from_the_head,
    ),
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
    Rule(
        "The collector shares the template's own volume",
        ["Pod:spec.volumes.ray-logs", *_under(_COLLECTOR, "volumeMounts./tmp/ray.name")],
        evidence.shares_rays_logs,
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
    Rule(_PROGRAM, _under(_SUBMITTERS, f"env.{SUPPLIED}*"), added),
    Rule(
        "The default submitter has the head's `imagePullSecrets`",
        ["Job:spec.template.spec.imagePullSecrets", *_under(_SUBMITTERS, "imagePullPolicy")],
        evidence.pulls_as_the_head,
    ),
    Rule("In `InteractiveMode` the job's Service exists", ["Service:"], evidence.serves_a_waiting_job),
)
