import pytest

from raycontroller.manifests.hashes import TEMPLATE_HASH, template_hash
from tests.specs import env, head_group, worker_group
from tests.unit.manifests.built import REDIS, cluster, head, worker

AUTOSCALING = {"enableInTreeAutoscaling": True}
ROCKSDB = {"backend": "rocksdb"}
KUEUE = {"tolerations": [{"operator": "Exists"}], "schedulingGates": [{"name": "gate"}]}


def hashes(**fields):
    built = cluster(**fields)
    return [template_hash(built, group) for group in built.spec.groups[:2]]


def changed(before, after):
    pairs = zip(("head", "worker"), hashes(**before), hashes(**before | after), strict=True)
    return " ".join(role for role, old, new in pairs if old != new)


def workers(**group):
    return {"workers": [worker_group(**group)]}


FULL = {
    "head": head_group(
        rayStartParams={"port": "7000"},
        headService={"metadata": {"name": "front"}},
        container={"env": env(RAY_AUTH_TOKEN="t"), "resources": {"limits": {"cpu": 0.5, "memory": "1Gi"}}},
    ),
    **workers(numOfHosts=2, labels={"a": "b"}, resources={"CPU": "1"}, metadata={"labels": {"c": "d"}}),
    "annotations": {"ray.io/overwrite-container-cmd": "true"},
    "authOptions": {"mode": "token", "secretName": "s"},
    "autoscalerOptions": {"version": "v2", "image": "i", "env": env(A="1")},
    "gcsFaultToleranceOptions": {**REDIS, "redisPassword": {"value": "p"}},
    **AUTOSCALING,
}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ["b8311e97b30bbcc7583b", "6993abf8dde4b4e4d328"]),
        (FULL, ["36176d57391dc202eb84", "0e38bba00e06e6d774ad"]),
        (
            {"gcsFaultToleranceOptions": {**ROCKSDB, "storage": {"subPath": "s"}}},
            ["9a8ee973a53cfa6cf823", "aa66dbcc17cd6792be70"],
        ),
        (
            {"annotations": {"ray.io/ft-enabled": "true", "ray.io/external-storage-namespace": "n"}},
            ["c868260a9b1575db892a", "aa66dbcc17cd6792be70"],
        ),
    ],
)
def test_hashes_never_change_since_an_upgrade_would_restart_pods(fields, expected):
    assert hashes(**fields) == expected


def test_pods_carry_their_groups_hash():
    assert [pod["metadata"]["annotations"][TEMPLATE_HASH] for pod in (head(), worker())] == hashes()


@pytest.mark.parametrize(
    "edit",
    [
        workers(replicas=5, minReplicas=1, maxReplicas=9, scaleStrategy={"workersToDelete": ["a"]}),
        workers(suspend=True, numOfHosts=1, rayStartParams={}, podDisruptionBudget={"minAvailable": 1}),
        workers(pod=KUEUE) | {"head": head_group(pod=KUEUE)},
        {"workers": [worker_group(), worker_group("appended")]},
        {
            "head": head_group(serviceType="NodePort", enableIngress=True),
            "headServiceAnnotations": {"a": "b"},
        },
        {"suspend": True, "upgradeStrategy": {"type": "Recreate"}, "authOptions": {}},
        {"annotations": {"a": "b"}, "labels": {"a": "b"}},
        {"autoscalerOptions": {"image": "unused while autoscaling is off"}},
        {
            "settings": {
                "enable_probes_injection": False,
                "default_container_envs": env(RAY_AUTH_MODE="token"),
            }
        },
    ],
)
def test_an_edit_that_shapes_no_pod_restarts_none(edit):
    assert changed({}, edit) == ""


@pytest.mark.parametrize(
    ("before", "edit", "roles"),
    [
        ({}, workers(container={"image": "other"}), "worker"),
        ({}, workers(metadata={"annotations": {"restarted-at": "noon"}}), "worker"),
        ({}, workers(rayStartParams={"num-cpus": "1"}), "worker"),
        ({}, workers(resources={"CPU": "1"}), "worker"),
        ({}, workers(labels={"a": ""}), "worker"),
        ({}, workers(numOfHosts=2), "worker"),
        ({}, workers(container={"securityContext": {"allowPrivilegeEscalation": False}}), "worker"),
        ({}, {"head": head_group(container={"image": "other"})}, "head"),
        ({}, {"head": head_group(rayStartParams={"port": "7000"})}, "head worker"),
        ({}, {"head": head_group(headService={"metadata": {"name": "front"}})}, "head worker"),
        ({}, {"head": head_group(container={"env": env(RAY_AUTH_TOKEN="t")})}, "head worker"),
        ({}, {"rayVersion": "2.52.0"}, "head worker"),
        ({}, {"authOptions": {"mode": "disabled"}}, "head worker"),
        ({}, {"gcsFaultToleranceOptions": REDIS}, "head worker"),
        ({}, AUTOSCALING, "head"),
        (AUTOSCALING, {"autoscalerOptions": {"image": "other"}}, "head"),
        (AUTOSCALING, {"autoscalerOptions": {"version": "v2"}}, "head worker"),
        (AUTOSCALING, {"autoscalerOptions": {"idleTimeoutSeconds": 1, "upscalingMode": "Conservative"}}, ""),
        ({"gcsFaultToleranceOptions": REDIS}, {"gcsFaultToleranceOptions": {"redisAddress": "b:1"}}, "head"),
        (
            {"gcsFaultToleranceOptions": ROCKSDB},
            {"gcsFaultToleranceOptions": {**ROCKSDB, "storage": {"size": "2Gi", "deletionPolicy": "Retain"}}},
            "",
        ),
    ],
)
def test_an_edit_changes_the_groups_that_it_reaches(before, edit, roles):
    assert changed(before, edit) == roles


def test_a_rewrite_by_a_go_client_restarts_nothing():
    typed = {
        "env": env(EMPTY=""),
        "ports": [{"containerPort": 1}],
        "resources": {"limits": {"cpu": 1, "memory": "1024Mi"}, "requests": {"cpu": "0.5"}},
        "volumeMounts": [{"name": "v", "mountPath": "/v", "readOnly": False}],
    }
    rewritten = {
        "env": [{"name": "EMPTY"}],
        "ports": [{"containerPort": 1, "protocol": "TCP"}],
        "resources": {"limits": {"cpu": "1", "memory": "1Gi"}, "requests": {"cpu": "500m"}},
        "volumeMounts": [{"name": "v", "mountPath": "/v"}],
    }
    before = workers(container=typed, sidecars=[{"name": "s"}])
    after = workers(container=rewritten, sidecars=[{"name": "s", "resources": {}}], metadata={"labels": {}})
    assert changed(before, after) == ""
