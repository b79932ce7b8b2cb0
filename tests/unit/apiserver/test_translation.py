"""From bodies to manifests and back."""

import pytest

from raycontroller.apiserver.errors import Failure
from raycontroller.apiserver.routes.resources import CLUSTERS, JOBS
from raycontroller.apiserver.routes.services import SERVICES
from raycontroller.apiserver.translate.templates import config_map, read_template, template_reply
from raycontroller.apiserver.translate.v2 import templated_groups
from raycontroller.apiserver.wire.message import parse
from raycontroller.apiserver.wire.templates import ComputeTemplate
from tests import api_bodies as bodies
from tests.api_bodies import FULL_CLUSTER_SPEC, LEGACY_SERVICE, cluster_spec, head, worker
from tests.specs import stored
from tests.unit.apiserver.translated import (
    BIG,
    GRAPH,
    TEMPLATES,
    build,
    container,
    graph,
    groups,
    pod,
    refusal,
    with_head,
    with_worker,
)


def test_a_template_is_stored_as_kuberay_stores_it():
    made = config_map(TEMPLATES["big"], "team")
    assert made["metadata"]["labels"] == {
        "ray.io/config-type": "compute-template",
        "ray.io/compute-template": "big",
    }
    assert made["data"] == {
        "name": "big",
        "namespace": "team",
        "cpu": "1",
        "memory": "3",
        "memory_unit": "Mi",
        "gpu": "2",
        "gpu_accelerator": "",
        "extended_resources": '{"example.com/nic":4,"example.com/none":0}',
        "tolerations": '[{"key":"gpu","operator":"Exists","effect":"NoSchedule"},{"key":"a","value":"b"}]',
    }
    assert template_reply(read_template(made)) == BIG | {"namespace": "team"}


def test_a_template_of_kuberays_with_null_resources_and_no_unit_opens():
    old = {
        "metadata": {"name": "a", "namespace": "b"},
        "data": {"cpu": "2", "memory": "4", "extended_resources": "null"},
    }
    assert template_reply(read_template(old)) == {"name": "a", "namespace": "b", "cpu": 2, "memory": 4}


def test_a_toleration_that_kuberay_stored_with_unknown_words_takes_the_defaults():
    old = config_map(TEMPLATES["small"], "team")
    old["data"]["tolerations"] = '[{"key":"a","operator":"equals","effect":"noSchedule"}]'
    assert template_reply(read_template(old))["tolerations"] == [{"key": "a"}]


def test_a_null_template_in_a_manifest_is_none():
    assert templated_groups({"spec": {"headGroupSpec": {"computeTemplate": None}}}, "rayclusters") == {}


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"cpu": 0}, "cpu"),
        ({"cpu": 0.5}, "cpu"),
        ({"cpu": True}, "cpu"),
        ({"memoryUnit": "GB"}, "memoryUnit"),
        ({"gpuAccelerator": "a b"}, "gpuAccelerator"),
        ({"gpuAccelerator": "cpu"}, "gpuAccelerator"),
        ({"tolerations": [{"key": "a", "value": "b c"}]}, "tolerations[0].value"),
        ({"extendedResources": {"cpu": 1}}, "extendedResources.cpu"),
        ({"tolerations": [{"key": "a", "operator": "Exists", "value": "b"}]}, "tolerations[0].value"),
        ({"tolerations": [{}]}, "tolerations[0].key"),
    ],
)
def test_a_template_that_no_pod_could_use_is_refused(fields, field):
    with pytest.raises(Failure) as raised:
        config_map(parse(ComputeTemplate, bodies.template(**fields), []), "team")
    assert str(raised.value).startswith(f"{field}: ")


def test_a_template_sets_requests_limits_and_tolerations():
    _, group = groups(spec=cluster_spec(workers=[worker(computeTemplate="big")]))
    amounts = {"cpu": "1", "memory": "3Mi", "nvidia.com/gpu": "2", "example.com/nic": "4"}
    assert container(group)["resources"] == {"requests": amounts, "limits": amounts}
    assert pod(group)["tolerations"] == [
        {"key": "gpu", "operator": "Exists", "effect": "NoSchedule"},
        {"key": "a", "operator": "Equal", "value": "b", "effect": "PreferNoSchedule"},
    ]


def test_workers_get_no_stop_hook():
    assert container(groups()[1]).keys() == {"name", "image", "imagePullPolicy", "ports", "resources", "env"}


def test_the_version_picks_the_image_and_no_minimum_means_the_replicas():
    first, second = groups(spec=cluster_spec(workers=[worker(replicas=2)]))
    assert container(first)["image"] == "rayproject/ray:2.61.0"
    assert second["minReplicas"] == 2


def test_only_a_cluster_that_serves_gets_the_serve_ports():
    def ports(**options):
        return [port["name"] for port in container(groups(**options)[0])["ports"]]

    assert ports() == ["redis", "head", "dashboard", "metrics"]
    assert ports(annotations={"ray.io/enable-serve-service": "true"})[4:] == ["dashboard-agent", "serve"]


def test_a_groups_variable_wins_over_the_clusters_and_over_ours():
    own = worker(environment={"values": {"A": "group", "TYPE": "mine"}})
    body = bodies.cluster(spec=cluster_spec(workers=[own]), envs={"values": {"A": "all", "B": "all"}})
    spec = CLUSTERS.reply(build(CLUSTERS, body))["clusterSpec"]
    assert spec["headGroupSpec"]["environment"] == {"values": {"A": "all", "B": "all"}}
    assert spec["workerGroupSpec"][0]["environment"] == {"values": {"A": "group", "B": "all", "TYPE": "mine"}}


def test_volumes_and_variables_take_kubernetes_form():
    first, _ = groups(spec=FULL_CLUSTER_SPEC)
    claim = {
        "accessModes": ["ReadWriteMany"],
        "resources": {"requests": {"storage": "5Gi"}},
        "storageClassName": "fast",
    }
    assert pod(first)["volumes"] == [
        {"name": "claim", "persistentVolumeClaim": {"claimName": "data"}},
        {"name": "host", "hostPath": {"path": "/etc/x", "type": "File"}},
        {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim}}},
        {"name": "code", "configMap": {"name": "code", "items": [{"key": "a.py", "path": "main.py"}]}},
        {"name": "keys", "secret": {"secretName": "keys", "items": [{"key": "id", "path": "id_rsa"}]}},
        {"name": "small", "emptyDir": {"sizeLimit": "1Gi"}},
        {"name": "any", "emptyDir": {}},
    ]
    assert [entry["valueFrom"] for entry in container(first)["env"][3:]] == [
        {"configMapKeyRef": {"name": "settings", "key": "a"}},
        {"secretKeyRef": {"name": "keys", "key": "b"}},
        {"resourceFieldRef": {"containerName": "ray-head", "resource": "limits.cpu"}},
        {"fieldRef": {"fieldPath": "spec.nodeName"}},
    ]


def test_the_head_pod_gets_the_volumes_that_the_autoscaler_mounts():
    spec = cluster_spec(enableInTreeAutoscaling=True, autoscalerOptions={"volumes": bodies.VOLUMES[-1:]})
    assert pod(groups(spec=spec)[0])["volumes"] == [{"name": "any", "emptyDir": {}}]


JOB_FIELDS = {
    "runtimeEnv": "pip: [x]",
    "metadata": {"a": "b"},
    "jobId": "one",
    "shutdownAfterJobFinishes": True,
    "ttlSecondsAfterFinished": 5,
    "activeDeadlineSeconds": 60,
    "entrypointNumCpus": 0.5,
    "entrypointNumGpus": 1,
    "entrypointResources": '{"TPU": 4}',
    "jobSubmitter": {"image": "example/ray:1", "cpu": "2"},
}


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (CLUSTERS, bodies.cluster(spec=FULL_CLUSTER_SPEC, environment=3, annotations={"a": "b"})),
        (JOBS, bodies.job(spec=FULL_CLUSTER_SPEC, **JOB_FIELDS)),
        (JOBS, {"name": "a", "user": "b", "entrypoint": "c", "clusterSelector": {"ray.io/cluster": "d"}}),
        (SERVICES, bodies.service(spec=FULL_CLUSTER_SPEC, serviceUnhealthySecondThreshold=9)),
    ],
)
def test_a_reply_gives_back_every_field_and_is_itself_a_body(kind, body):
    manifest = build(kind, body)
    reply = kind.reply(manifest)
    assert {key: reply[key] for key in reply.keys() - {"createdAt", "generation", "rayServiceStatus"}} == body
    assert build(kind, reply)["spec"] == manifest["spec"]


@pytest.mark.parametrize("kind", [CLUSTERS, JOBS, SERVICES])
def test_an_object_that_kubectl_has_emptied_still_gives_a_reply(kind):
    bare = stored({"metadata": {"name": "a", "namespace": "b", "labels": {}}})
    assert kind.reply(bare)["name"] == "a"


def test_both_spellings_names_of_enums_quoted_numbers_and_nulls_mean_the_same():
    volume = {"name": "any", "mount_path": "/g", "volume_type": "EMPTY_DIR", "source": None}
    group = {
        "group_name": "workers",
        "compute_template": "small",
        "replicas": "1",
        "max_replicas": 2.0,
        "volumes": [volume],
    }
    spec = {"head_group_spec": head(), "worker_group_spec": [group]}
    snake = {
        "name": "demo",
        "user": "ada",
        "version": "2.61.0",
        "serve_config_V2": bodies.SERVE_CONFIG,
        "cluster_spec": spec,
    }
    camel = bodies.service(spec=cluster_spec(workers=[worker(volumes=bodies.VOLUMES[-1:])]))
    assert build(SERVICES, snake)["spec"] == build(SERVICES, camel)["spec"]


HEAD, WORKER = "clusterSpec.headGroupSpec", "clusterSpec.workerGroupSpec[0]"
EMPTY = bodies.VOLUMES[-1]


@pytest.mark.parametrize(
    ("kind", "body", "field"),
    [
        (CLUSTERS, [], "body"),
        (CLUSTERS, bodies.cluster(user=""), "user"),
        (CLUSTERS, bodies.cluster(user="ada@example.com"), "user"),
        (CLUSTERS, bodies.cluster("a/b"), "name"),
        (CLUSTERS, bodies.cluster("a" * 54), "name"),
        (CLUSTERS, bodies.cluster(clusterSpec=None), "clusterSpec"),
        (CLUSTERS, bodies.cluster(environment="LIVE"), "environment"),
        (CLUSTERS, bodies.cluster(version=""), f"{HEAD}.image"),
        (CLUSTERS, with_head(rayStartParams={}), f"{HEAD}.rayStartParams"),
        (CLUSTERS, with_head(rayStartParams={"labels": "a"}), f"{HEAD}.rayStartParams.labels"),
        (CLUSTERS, with_head(computeTemplate="huge"), f"{HEAD}.computeTemplate"),
        (CLUSTERS, with_head(imagePullPolicy="Never"), f"{HEAD}.imagePullPolicy"),
        (CLUSTERS, with_head(labels={"a b": "c"}), f"{HEAD}.labels"),
        (CLUSTERS, with_head(annotations={"a b": "c"}), f"{HEAD}.annotations"),
        (CLUSTERS, with_head(serviceAccount="a b"), f"{HEAD}.serviceAccount"),
        (JOBS, bodies.job(metadata={"a b": "c"}), "metadata"),
        (
            JOBS,
            bodies.job(spec=cluster_spec(headServiceAnnotations={"a b": "c"})),
            "clusterSpec.headServiceAnnotations",
        ),
        (CLUSTERS, with_head(environment={"values": {"A=": "b"}}), f"{HEAD}.environment"),
        (
            CLUSTERS,
            with_head(environment={"valuesFrom": {"A": {"name": "b"}}}),
            f"{HEAD}.environment.valuesFrom.A.key",
        ),
        (CLUSTERS, with_head(volumes=[EMPTY | {"storage": "lots"}]), f"{HEAD}.volumes[0].storage"),
        (CLUSTERS, with_head(volumes=[EMPTY | {"volumeType": 2}]), f"{HEAD}.volumes[0].storage"),
        (CLUSTERS, with_head(volumes=[EMPTY | {"volumeType": 3}]), f"{HEAD}.volumes[0].source"),
        (CLUSTERS, with_head(volumes=[EMPTY, EMPTY]), f"{HEAD}.volumes[1].mountPath"),
        (CLUSTERS, with_worker(maxReplicas=0), f"{WORKER}.maxReplicas"),
        (CLUSTERS, with_worker(minReplicas=3), f"{WORKER}.minReplicas"),
        (CLUSTERS, with_worker(replicas=3), f"{WORKER}.replicas"),
        (JOBS, bodies.job(spec=cluster_spec(workers=[worker("a b")])), f"{WORKER}.groupName"),
        (JOBS, bodies.job(clusterSpec=None), "clusterSpec"),
        (JOBS, bodies.job(runtimeEnv="a: ["), "runtimeEnv"),
        (JOBS, bodies.job(jobSubmitter={"image": "a", "cpu": "x"}), "jobSubmitter.cpu"),
        (SERVICES, bodies.service(serveConfigV2=""), "serveConfigV2"),
        (SERVICES, bodies.service(serveConfigV2="a: " + "[" * 100), "serveConfigV2"),
        (SERVICES, LEGACY_SERVICE | {"serveConfigV2": "a: b"}, "serveConfigV2"),
        (SERVICES, graph(importPath=""), f"{GRAPH}.importPath"),
        (
            SERVICES,
            graph({"deploymentName": "A", "actorOptions": {"customResource": "- a"}}),
            f"{GRAPH}.serveConfigs[0].actorOptions.customResource",
        ),
    ],
)
def test_a_bad_body_is_refused_by_the_name_of_its_field(kind, body, field):
    assert refusal(kind, body).startswith(f"{field}: ")


def test_a_small_body_cannot_ask_for_a_huge_object():
    many = cluster_spec(workers=[worker(f"w{number}") for number in range(100)])
    assert "larger than 1 MiB" in refusal(
        CLUSTERS, bodies.cluster(spec=many, envs={"values": {"A": "x" * 50_000}})
    )
    aliased = {"deploymentName": "A", "userConfig": f"a: &a {'x' * 1000}\nb: [{'*a, ' * 500}]"}
    assert "1 MiB, counting all that aliases repeat" in refusal(SERVICES, graph(*[aliased] * 10))
    # Each of these takes six bytes in JSON.
    escaped = aliased | {"userConfig": aliased["userConfig"].replace("x" * 1000, '"' + r"\a" * 1000 + '"')}
    assert "larger than 1 MiB" in refusal(SERVICES, graph(escaped))
