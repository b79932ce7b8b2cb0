import json
import re
import subprocess

import pytest

from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.api.validation import parse_cluster, parse_job
from raycontroller.kube.objects import Meta
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.rayjob import program
from raycontroller.manifests.rayjob.attempt import Attempt
from raycontroller.manifests.rayjob.children import job_cluster, job_service, submitter_job
from raycontroller.settings import Settings
from tests.job_specs import ray_job, submitter
from tests.specs import env, head_group, ray_cluster, stored

ODD = "a && b; \"$X\" '$(X)' $$ $$(X) `c` ${X}\n\\é漢\U0001f600 "


def attempt(**fields):
    job = stored(ray_job(**fields))
    return Attempt(Meta.of(job), parse_job(job, DEFAULT_GATES), "id", "job-abcde")


def cluster(**spec):
    manifest = stored(ray_cluster("job-abcde", **spec))
    return Cluster(Meta.of(manifest), parse_cluster(manifest, DEFAULT_GATES), Settings())


def pod_of(**fields):
    return submitter_job(attempt(**fields), cluster())["spec"]["template"]["spec"]


def submitted(monkeypatch, sourced=None, **fields):
    """The body that the program sends, after the kubelet's expansion. `sourced` is what envFrom holds."""
    container, values = pod_of(**fields)["containers"][0], dict(sourced or {})

    def expand(text):
        return re.sub(
            r"\$\$|\$\(([^)]*)\)", lambda at: "$" if at[0] == "$$" else values.get(at[1], at[0]), text
        )

    for entry in container["env"]:
        values[entry["name"]] = expand(entry.get("value", ""))
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    assert all(len(argument) < 2**17 for argument in map(expand, container["args"]))
    return program.with_variables(json.loads("".join(map(expand, container["args"][2:])))["body"])


@pytest.mark.parametrize("text", [ODD, "$(RAY_AUTH_TOKEN) $RAY_JOB_SUBMISSION_ID", ODD * 5000], ids=len)
def test_the_job_passes_the_kubelet_and_the_program_unchanged(monkeypatch, text):
    runtime_env = {"env_vars": {"A": text}}
    fields = {
        "entrypoint": text,
        "metadata": {"a": text},
        "runtimeEnvYAML": json.dumps(runtime_env, ensure_ascii=False),
    }
    body = submitted(monkeypatch, **fields, entrypointNumCpus=0.1, entrypointResources='{"TPU": 4}')
    assert body == {
        "entrypoint": text,
        "submission_id": "id",
        "metadata": {"a": text},
        "runtime_env": runtime_env,
        "entrypoint_num_cpus": 0.1,
        "entrypoint_resources": {"TPU": 4},
    }


def test_only_the_templates_variables_get_its_values_and_they_stay_text(monkeypatch):
    monkeypatch.setenv("IMAGE", "of the submitter")
    template = submitter(env=env(A="x; echo 'y'"), envFrom=[{"secretRef": {"name": "s"}}])
    body = submitted(
        monkeypatch,
        {"B": "b"},
        submitterPodTemplate=template,
        entrypoint="""printf '%s|' "$A" '$A' ${B:-unset} $(B) $IMAGE""",
        metadata={"a": "$A ${B} $(B) $IMAGE $AB"},
    )
    output = subprocess.check_output(["bash", "-c", body["entrypoint"]], env={"IMAGE": "cluster"}, text=True)
    assert output == "x; echo 'y'|$A|b|b|cluster|"
    assert body["metadata"] == {"a": "x; echo 'y' b b $IMAGE $AB"}


@pytest.mark.parametrize(
    ("runtime_env", "is_local"),
    [
        ({"working_dir": "https://example.com/a.zip", "pip": ["a"], "conda": "base"}, False),
        ({"pip": {"packages": ["a"]}, "py_modules": ["s3://a/b.whl"]}, False),
        ({"working_dir": "."}, True),
        ({"py_modules": ["s3://a/b.whl", "/code"]}, True),
        ({"pip": "requirements.txt"}, True),
        ({"uv": {"packages": "requirements.txt"}}, True),
        ({"conda": "env.yaml"}, True),
    ],
)
def test_rays_slow_client_is_used_only_for_local_files(runtime_env, is_local):
    assert program.names_local_files(runtime_env) == is_local


def test_the_default_submitter_can_pull_the_heads_image_and_has_its_token():
    secrets = [{"name": "registry"}]
    pulling = cluster(head=head_group(pod={"imagePullSecrets": secrets}))
    pod = submitter_job(attempt(), pulling)["spec"]["template"]["spec"]
    assert (pod["restartPolicy"], pod["imagePullSecrets"]) == ("Never", secrets)
    token = {
        "name": "RAY_AUTH_TOKEN",
        "valueFrom": {"secretKeyRef": {"name": "job-abcde", "key": "auth_token"}},
    }
    assert token in pod["containers"][0]["env"]


def test_a_sidecar_restarts_only_behind_its_gate_and_leaves_the_stored_spec_alone():
    written = ray_job()["spec"]["rayClusterSpec"]
    for gates, policy in ((set(), None), ({Gate.SIDECAR_SUBMITTER_RESTART}, "OnFailure")):
        built = job_cluster(attempt(submissionMode="SidecarMode"), written, Settings(gates=gates))
        _, sidecar = built["spec"]["headGroupSpec"]["template"]["spec"]["containers"]
        assert sidecar.get("restartPolicy") == policy
    assert written == ray_job()["spec"]["rayClusterSpec"]


def test_the_jobs_load_balancer_is_as_internal_as_the_clusters():
    internal = {"networking.gke.io/load-balancer-type": "Internal"}
    written = {"metadata": {"annotations": internal}, "spec": {"type": "LoadBalancer"}}
    service = job_service(attempt(), cluster(head=head_group(headService=written)))
    assert service["metadata"]["annotations"] == internal


def test_the_jobs_service_claims_no_address_of_the_clusters_own():
    fixed = {
        "type": "NodePort",
        "clusterIP": "10.0.0.9",
        "ports": [{"name": "a", "port": 1, "nodePort": 30001}],
    }
    spec = job_service(attempt(), cluster(head=head_group(headService={"spec": fixed})))["spec"]
    assert (spec["type"], spec.get("clusterIP"), spec["ports"][0].get("nodePort")) == ("NodePort", None, None)
