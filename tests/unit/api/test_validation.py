import traceback

import pytest

from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.api.validation import InvalidSpec, parse_cluster, parse_cluster_spec
from tests.specs import worker_group
from tests.unit.api.clusters import HEAD, HEAD_CONTAINER, WORKERS, cluster

ALL_GATES = frozenset(Gate)
SECRET = "hunter2"

FT = "spec.gcsFaultToleranceOptions"
AUTH = "spec.authOptions"
IDLE = "spec.idleTerminationOptions"
PACE = "spec.upgradeStrategy.rollingUpdate"
BUDGET = f"{WORKERS}.podDisruptionBudget"
VARIABLE = f"{HEAD_CONTAINER}.env[0]"

AUTOSCALING = {"spec.enableInTreeAutoscaling": True}
V1 = AUTOSCALING | {"spec.autoscalerOptions.version": "v1"}
V2 = AUTOSCALING | {"spec.autoscalerOptions.version": "v2"}
REDIS = {f"{FT}.redisAddress": "redis:6379"}
ROCKSDB = {f"{FT}.backend": "rocksdb"}
OWN_CLAIM = ROCKSDB | {f"{FT}.storage.claimName": "mine"}
ROLLING = {"spec.upgradeStrategy.type": "RollingUpdate"}
TOKEN = {f"{AUTH}.mode": "token", "spec.rayVersion": "2.55.0"}
K8S_TOKEN = TOKEN | {f"{AUTH}.enableK8sTokenAuth": True}


def env(name, value=SECRET):
    return {f"{HEAD_CONTAINER}.env": [{"name": name, "value": value}]}


def annotation(name, value):
    return {"metadata.annotations": {name: value}}


def made_for(kind):
    return {"metadata.labels": {"ray.io/originated-from-crd": kind}}


def bad(field, value, given=(), *, blames=""):
    """Setting `field` spoils a cluster that has `given`. The error names it, or `blames` below it."""
    return pytest.param(dict(given), {field: value}, field + blames, id=f"{field}={str(value)[:30]}")


def conflict(given, change, field):
    return pytest.param(given, change, field, id=str(change)[-60:])


def error_of(changes, gates=ALL_GATES):
    with pytest.raises(InvalidSpec) as caught:
        parse_cluster(cluster(changes), gates)
    return caught.value


GROUPS = [
    bad(f"{HEAD}.template.spec.containers", []),
    bad(f"{WORKERS}.template.spec.containers", []),
    bad(f"{HEAD}.rayStartParams.num-cpus", "1", {f"{HEAD}.resources": {"CPU": "1"}}),
    bad(f"{WORKERS}.rayStartParams.resources", "{}", {f"{WORKERS}.resources": {"TPU": "1"}}),
    bad(f"{WORKERS}.rayStartParams.labels", ""),
    bad(f"{WORKERS}.labels.zone", "two words"),
    bad(f"{WORKERS}.labels.zone", "a\n"),
    bad(f"{WORKERS}.labels.UPPER/zone", "a"),
    bad(f"{WORKERS}.labels./zone", "a"),
    bad(f"{HEAD_CONTAINER}.resources.limits.cpu", "1e999999999"),
    bad(f"{WORKERS}.replicas", -1),
    bad(f"{WORKERS}.minReplicas", -1),
    bad(f"{WORKERS}.maxReplicas", -1),
    bad(f"{WORKERS}.minReplicas", 3, {f"{WORKERS}.maxReplicas": 2}),
    bad(f"{WORKERS}.numOfHosts", 0),
    bad(f"{WORKERS}.numOfHosts", 4097),
    *[bad(f"{WORKERS}.groupName", name) for name in ("a_b", "a b", "a,b=c", "a..b", "a-", "é", "a" * 64)],
    bad(f"{WORKERS}.groupName", "a" * 58, {f"{WORKERS}.numOfHosts": 2}),
    bad("spec.workerGroupSpecs", [worker_group(name) for name in "aba"], blames="[2].groupName"),
    bad("spec.workerGroupSpecs", [worker_group(f"g{number}") for number in range(1001)]),
]
AUTOSCALER = [
    bad(f"{WORKERS}.groupName", "headgroup", AUTOSCALING),
    bad(f"{WORKERS}.suspend", True, AUTOSCALING),
    bad(f"{WORKERS}.idleTimeoutSeconds", -1, V2),
    bad(f"{WORKERS}.idleTimeoutSeconds", 0, AUTOSCALING),
    bad(f"{WORKERS}.priority", 1, V2 | {"spec.rayVersion": "2.55.9"}),
    bad(f"{WORKERS}.priority", -1, V1 | {"spec.rayVersion": "2.56.0"}),
    bad(f"{HEAD}.template.spec.restartPolicy", "Always", V2),
    bad(f"{WORKERS}.template.spec.restartPolicy", "OnFailure", V2),
    bad("spec.autoscalerOptions.idleTimeoutSeconds", -1),
    bad("spec.autoscalerOptions.env", [{"name": "KUBERAY_GEN_AUTOSCALER_START_CMD"}], blames="[0]"),
    conflict({}, env("RAY_enable_autoscaler_v2", "1"), VARIABLE),
    conflict(V1, env("RAY_enable_autoscaler_v2", "0"), VARIABLE),
    bad(IDLE, {"timeoutSeconds": 60}),
    bad(IDLE, {"timeoutSeconds": 60}, V1),
    bad(IDLE, {"timeoutSeconds": 60}, AUTOSCALING | env("RAY_enable_autoscaler_v2", "0")),
    bad(IDLE, {"timeoutSeconds": 60}, V2 | made_for("RayService")),
    bad(f"{IDLE}.timeoutSeconds", -1, V2),
]
FAULT_TOLERANCE = [
    conflict({}, env("RAY_REDIS_ADDRESS"), VARIABLE),
    conflict({}, env("REDIS_USERNAME"), VARIABLE),
    bad(f"{HEAD}.rayStartParams.redis-username", SECRET),
    conflict(REDIS, env("RAY_REDIS_ADDRESS"), VARIABLE),
    conflict(REDIS, env("REDIS_PASSWORD"), VARIABLE),
    bad(f"{HEAD}.rayStartParams.redis-password", SECRET, REDIS),
    conflict(REDIS, annotation("ray.io/ft-enabled", "false"), FT),
    conflict(REDIS, annotation("ray.io/external-storage-namespace", "a"), FT),
    bad(f"{FT}.storage", {}, REDIS),
    bad(f"{FT}.redisAddress", SECRET, ROCKSDB),
    bad(f"{FT}.redisUsername", {}, ROCKSDB),
    bad(f"{FT}.redisPassword", {"value": SECRET}, ROCKSDB),
    bad(f"{FT}.externalStorageNamespace", "a", ROCKSDB),
    bad(f"{FT}.storage.size", "1Gi", OWN_CLAIM),
    bad(f"{FT}.storage.storageClassName", "", OWN_CLAIM),
    bad(f"{FT}.storage.accessModes", ["ReadWriteOnce"], OWN_CLAIM),
    conflict(ROCKSDB, env("RAY_gcs_storage"), VARIABLE),
    conflict(ROCKSDB, env("RAY_gcs_storage_path"), VARIABLE),
    bad(f"{HEAD_CONTAINER}.volumeMounts", [{"name": "a", "mountPath": "/data/gcs"}], ROCKSDB, blames="[0]"),
    bad(f"{HEAD_CONTAINER}.volumeMounts", [{"name": "a", "mountPath": "/data/gcs/"}], ROCKSDB, blames="[0]"),
    bad(
        f"{HEAD_CONTAINER}.volumeMounts", [{"name": "gcs-storage", "mountPath": "/a"}], ROCKSDB, blames="[0]"
    ),
    bad(f"{HEAD}.template.spec.volumes", [{"name": "gcs-storage"}], ROCKSDB, blames="[0]"),
]
SECURITY = [
    bad(f"{AUTH}.mode", "token"),
    bad(f"{AUTH}.mode", "token", {"spec.rayVersion": "2.51.9"}),
    bad(f"{AUTH}.enableK8sTokenAuth", True, {"spec.rayVersion": "2.55.0"}),
    bad(f"{AUTH}.enableK8sTokenAuth", True, TOKEN | {"spec.rayVersion": "2.54.0"}),
    bad(f"{AUTH}.secretName", "mine", K8S_TOKEN),
]
DISRUPTION = [
    bad("spec.upgradeStrategy.type", "Recreate", made_for("RayJob")),
    bad("spec.upgradeStrategy.type", "None", made_for("RayService")),
    bad(PACE, {"maxSurge": 1}, {"spec.upgradeStrategy.type": "Recreate"}),
    *[bad(f"{PACE}.maxSurge", amount, ROLLING) for amount in (-1, "1", "-1%", "1.5%", "9" * 5000 + "%")],
    bad(f"{PACE}.maxUnavailable", "101%", ROLLING),
    bad(f"{PACE}.maxUnavailable", 0, ROLLING | {f"{PACE}.maxSurge": "0%"}),
    bad(f"{PACE}.maxUnavailable", "0%", ROLLING | AUTOSCALING),
    bad(BUDGET, {}),
    bad(f"{HEAD}.podDisruptionBudget", {"minAvailable": 1, "maxUnavailable": 0}),
    bad(f"{BUDGET}.minAvailable", "101%"),
    bad(f"{BUDGET}.maxUnavailable", -1),
]
TYPES = [
    bad("spec", {}, blames=".headGroupSpec"),
    bad("spec.workerGroupSpecs", SECRET),
    bad(f"{WORKERS}.replicas", SECRET),
    bad(f"{WORKERS}.template", {}, blames=".spec"),
    bad(f"{AUTH}.mode", SECRET),
    bad(f"{FT}.redisPassword", SECRET),
    bad(f"{HEAD}.rayStartParams.port", 6379),
    bad(f"{HEAD}.headService.spec.ports", [{"port": "80"}], blames="[0].port"),
    bad(f"{HEAD_CONTAINER}.command", SECRET),
    bad(f"{HEAD_CONTAINER}.env", [{"value": SECRET}], blames="[0].name"),
    bad("spec.autoscalerOptions.env", [{}], blames="[0].name"),
]


@pytest.mark.parametrize(
    ("given", "change", "field"), [*GROUPS, *AUTOSCALER, *FAULT_TOLERANCE, *SECURITY, *DISRUPTION, *TYPES]
)
def test_a_fault_names_its_field_and_repeats_no_secret(given, change, field):
    parse_cluster(cluster(given), ALL_GATES)
    error = error_of(given | change)
    assert (error.field, error.reason) == (field, "InvalidRayClusterSpec")
    assert str(error).startswith(f"{field}: ")
    assert SECRET not in "".join(traceback.format_exception(error))


@pytest.mark.parametrize(
    "changes",
    [
        {"metadata.name": "a" * 53},
        *[{f"{WORKERS}.groupName": name} for name in ("headgroup", "GPU-Group", "v1.2", "4x", "a" * 63)],
        {f"{WORKERS}.groupName": "a" * 57, f"{WORKERS}.numOfHosts": 4096},
        {f"{WORKERS}.replicas": 2_000_000_000, f"{WORKERS}.maxReplicas": 0},
        {f"{WORKERS}.resources": {"CPU": "plenty"}, f"{WORKERS}.rayStartParams.num-cpus": ""},
        {f"{WORKERS}.labels": {"example.com/Zone_1": "", "a": "B.c_d"}},
        {AUTH: {}, "spec.rayVersion": "nightly"},
        {f"{AUTH}.mode": "disabled", "spec.rayVersion": "2.9.0"},
        {"spec.tlsOptions.enabled": False},
        V1 | {f"{WORKERS}.template.spec.restartPolicy": "Always"},
        V2 | {f"{WORKERS}.priority": 1, "spec.rayVersion": "2.56.0"},
        AUTOSCALING | env("RAY_enable_autoscaler_v2", "true") | {f"{WORKERS}.idleTimeoutSeconds": 0},
        AUTOSCALING | {f"{IDLE}.timeoutSeconds": 60},
        annotation("ray.io/ft-enabled", "TRUE") | env("RAY_REDIS_ADDRESS"),
        ROLLING | {PACE: {"maxUnavailable": 0, "maxSurge": "200%"}},
        {f"{BUDGET}.maxUnavailable": 0},
    ],
    ids=lambda changes: str(changes)[-60:],
)
def test_what_can_run_is_valid(changes):
    assert len(parse_cluster(cluster(changes), DEFAULT_GATES).groups) == 2


@pytest.mark.parametrize("name", ["a" * 54, "1st", "a.b", "Demo", "a-"])
def test_a_name_must_suit_a_service(name):
    error = error_of({"metadata.name": name})
    assert (error.field, error.reason) == ("metadata.name", "InvalidRayClusterMetadata")


@pytest.mark.parametrize(
    ("changes", "gate"),
    [
        (ROCKSDB, Gate.GCS_FAULT_TOLERANCE_EMBEDDED_STORAGE),
        ({f"{WORKERS}.suspend": True}, Gate.RAY_JOB_DELETION_POLICY),
    ],
)
def test_a_gated_feature_says_which_gate_to_open(changes, gate):
    assert f"--feature-gates={gate}=true" in error_of(changes, ALL_GATES - {gate}).message


def test_a_huge_key_gives_a_message_that_fits_an_event():
    assert len(str(error_of({f"{WORKERS}.labels": {"a" * 100_000: "b"}}))) < 1024


@pytest.mark.parametrize("replicas", [-1, "many"])
def test_an_embedded_spec_is_reported_in_its_owner_s_terms(replicas):
    raw = cluster({f"{WORKERS}.replicas": replicas})["spec"]
    with pytest.raises(InvalidSpec) as caught:
        parse_cluster_spec(
            raw,
            ALL_GATES,
            annotations={},
            creator="RayJob",
            field="spec.rayClusterSpec",
            reason="InvalidRayJobSpec",
        )
    assert caught.value.field == "spec.rayClusterSpec.workerGroupSpecs[0].replicas"
    assert caught.value.reason == "InvalidRayJobSpec"
