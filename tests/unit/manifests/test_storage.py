import pytest

from raycontroller.manifests.storage import gcs_claim, redis_cleanup_job
from tests.specs import env, head_group
from tests.unit.manifests.built import REDIS, cluster, head, ray, secret_key, variables, worker

NAMESPACE = "RAY_external_storage_namespace"
ANNOTATED = {"ray.io/ft-enabled": "TRUE"}
FROM_SECRET = secret_key("redis", "key")


def redis(**options):
    return {"gcsFaultToleranceOptions": REDIS | options}


def rocksdb(**storage):
    return {"gcsFaultToleranceOptions": {"backend": "rocksdb", "storage": storage}}


def head_env(*entries):
    return {"head": head_group(container={"env": list(entries)})}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (redis(), "uid-demo"),
        (redis(externalStorageNamespace="option"), "option"),
        ({"annotations": ANNOTATED | {"ray.io/external-storage-namespace": "annotation"}}, "annotation"),
        (redis(externalStorageNamespace="option") | head_env(*env(**{NAMESPACE: "env"})), "env"),
    ],
)
def test_the_storage_namespace_is_the_one_that_the_head_and_the_cleanup_use(fields, expected):
    built, pod = cluster(**fields), head(**fields)
    assert (
        built.storage_namespace
        == pod["metadata"]["annotations"]["ray.io/external-storage-namespace"]
        == expected
    )
    for user in (pod, redis_cleanup_job(built)["spec"]["template"]):
        assert variables(ray(user))[NAMESPACE] == expected


@pytest.mark.parametrize("source", [{"valueFrom": FROM_SECRET}, {"value": "$(OTHER)"}])
def test_what_only_the_kubelet_can_tell_is_unknown(source):
    entries = ({"name": name, **source} for name in (NAMESPACE, "RAY_REDIS_ADDRESS"))
    built = cluster(annotations=ANNOTATED, **head_env(*entries))
    assert (built.uses_redis, built.storage_namespace, built.redis_address) == (True, None, None)


def test_the_redis_address_is_found_in_either_form():
    by_annotation = cluster(annotations=ANNOTATED, **head_env(*env(RAY_REDIS_ADDRESS="redis:6379")))
    assert cluster(**redis()).redis_address == by_annotation.redis_address == "redis:6379"


def test_redis_credentials_reach_the_head_alone():
    fields = redis(redisUsername={"value": "me"}, redisPassword={"valueFrom": FROM_SECRET})
    found = variables(ray(head(**fields)))
    assert (found["REDIS_USERNAME"], found["REDIS_PASSWORD"]) == ("me", FROM_SECRET)
    assert "REDIS" not in str(worker(**fields))


def test_workers_wait_for_a_fault_tolerant_head():
    name = "RAY_gcs_rpc_server_reconnect_timeout_s"
    assert [variables(ray(worker(**fields))).get(name) for fields in ({}, redis())] == [None, "600"]


@pytest.mark.parametrize(("param", "value"), [("word", "word"), ("'a $b'", "a $b"), ('"${MINE}"', "$(MINE)")])
def test_the_cleanup_gets_a_password_that_was_given_as_a_param(param, value):
    built = cluster(annotations=ANNOTATED, head=head_group(rayStartParams={"redis-password": param}))
    assert variables(ray(redis_cleanup_job(built)["spec"]["template"]))["REDIS_PASSWORD"] == value


def test_the_cleanup_runs_alone_and_needs_neither_ray_nor_its_token():
    container = {"lifecycle": {"postStart": {}}, "startupProbe": {}, "ports": [{"containerPort": 1}]}
    group = head_group(container=container, sidecars=[{"name": "mine"}], pod={"volumes": [{"name": "tls"}]})
    pod = redis_cleanup_job(cluster(head=group, enableInTreeAutoscaling=True, **redis()))["spec"]["template"]
    [only] = pod["spec"]["containers"]
    assert only.keys().isdisjoint(container)
    assert "RAY_AUTH_TOKEN" not in variables(only)
    assert pod["spec"]["volumes"] == [{"name": "tls"}]
    assert pod["metadata"]["labels"]["ray.io/node-type"] == "redis-cleanup"


@pytest.mark.parametrize(
    "fields", [rocksdb(), redis() | {"settings": {"enable_gcs_ft_redis_cleanup": False}}]
)
def test_there_is_no_cleanup_without_redis_or_when_it_is_turned_off(fields):
    assert redis_cleanup_job(cluster(**fields)) is None


@pytest.mark.parametrize(("storage", "claim"), [({}, "demo-gcs-pvc"), ({"claimName": "mine"}, "mine")])
def test_embedded_storage_is_mounted_in_the_head(storage, claim):
    fields = rocksdb(subPath="sub", **storage)
    pod = head(**fields)
    assert {"name": "gcs-storage", "persistentVolumeClaim": {"claimName": claim}} in pod["spec"]["volumes"]
    assert {"name": "gcs-storage", "mountPath": "/data/gcs", "subPath": "sub"} in ray(pod)["volumeMounts"]
    assert variables(ray(pod))["RAY_gcs_storage"] == "rocksdb"
    assert (gcs_claim(cluster(**fields)) is None) == bool(storage)


def test_a_retained_claim_has_no_owner():
    claim = gcs_claim(cluster(**rocksdb(deletionPolicy="Retain", storageClassName="")))
    assert "ownerReferences" not in claim["metadata"]
    assert claim["spec"] == {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
        "storageClassName": "",
    }
