import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from raycontroller.cli.manifest_files import MAX_BYTES
from tests.job_specs import ray_job, selector
from tests.specs import cluster_spec, ray_cluster, worker_group

SAMPLES = Path(__file__).parents[3] / "config" / "samples"
CLUSTER = """\
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: demo
spec:
  headGroupSpec:
    template: &pod
      metadata:
        annotations: {example.com/note: café 😀, short: "y", number: "1e3"}
      spec:
        containers:
          - name: ray
            image: ray:2
  workerGroupSpecs:
    - groupName: workers
      replicas: 2
      template: *pod
"""
OTHER = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: other}\n"
PARSED = yaml.safe_load(CLUSTER)
BOMB = "kind: X\nk0: &k0 [x, x]\n" + "".join(f"k{n}: &k{n} [*k{n - 1}, *k{n - 1}]\n" for n in range(1, 40))


@pytest.fixture
def render(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", "absent")

    def run(content, *flags, **environment):
        content = json.dumps(content) if isinstance(content, dict) else content
        Path("ray.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return command("render", "-f", "ray.yaml", *flags, **environment)

    return run


def objects(outcome, kind):
    assert (outcome.code, outcome.stderr) == (0, "")
    return [each for each in yaml.safe_load_all(outcome.stdout) if each["kind"] == kind]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(f"---\n{OTHER}---\n# empty\n---\n{CLUSTER}---\n{OTHER}...\n", id="documents"),
        pytest.param(CLUSTER.replace("\n", "\r\n").encode("utf-8-sig"), id="notepad"),
        pytest.param(CLUSTER.encode("utf-16"), id="powershell"),
        pytest.param(f"{OTHER}---\n\ufeff{CLUSTER}", id="joined"),
        pytest.param(json.dumps(PARSED, indent="\t"), id="json"),
        pytest.param(json.dumps(yaml.safe_load(OTHER)) + "\n" + json.dumps(PARSED), id="json lines"),
        pytest.param(json.dumps([PARSED]), id="array"),
        pytest.param("kind: List\nitems:\n- " + CLUSTER.replace("\n", "\n  "), id="list"),
        pytest.param(CLUSTER + "      rayStartParams:\nstatus: {old: 1}\n", id="null and status"),
        pytest.param(CLUSTER.replace("template: *pod", "template: {<<: *pod}"), id="merge"),
    ],
)
def test_a_file_as_people_keep_it_gives_the_same_pods(render, content):
    assert objects(render(content), "Pod") == objects(render(CLUSTER), "Pod")


def test_standard_input_and_folders_are_read(command, render, monkeypatch):
    expected = render(CLUSTER).stdout
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(CLUSTER.encode())))
    assert command("render", "-f", "-", "-f=.").stdout == expected * 2


def test_text_that_kubernetes_would_read_otherwise_is_quoted(render):
    assert "short: 'y'" in render(CLUSTER).stdout
    assert "number: '1e3'" in render(CLUSTER).stdout


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            "image:",
            "imag:",
            "13: RayCluster/demo: spec.headGroupSpec.template.spec.containers[0].imag: is not",
        ),
        ("groupName", "groupname", "15: RayCluster/demo: spec.workerGroupSpecs[0].groupname: is not a known"),
        (
            "replicas: 2",
            "replicas: '2'",
            "16: RayCluster/demo: spec.workerGroupSpecs[0].replicas: must be a whole",
        ),
        (
            "replicas: 2",
            "replicas: 9999999999",
            "16: RayCluster/demo: spec.workerGroupSpecs[0].replicas: must",
        ),
        (
            "café 😀",
            "y",
            "9: RayCluster/demo: spec.headGroupSpec.template.metadata.annotations.example.com/note",
        ),
        (
            "groupName: workers",
            "suspend: false",
            "15: RayCluster/demo: spec.workerGroupSpecs[0].groupName: is",
        ),
        (
            "replicas: 2",
            "maxReplicas: 1\n      minReplicas: 2",
            "17: RayCluster/demo: spec.workerGroupSpecs[0]",
        ),
        (
            "replicas: 2",
            "replicas: 2\n      replicas: 3",
            "17: spec.workerGroupSpecs[0].replicas: is also set",
        ),
        ("      replicas", "\treplicas", "16: found a tab character"),
        ("*pod\n", f"*pod\n{OTHER}", "19: kind: is also set on line 2; keep one, or put ---"),
        ("RayCluster", "RayClustr", "2: RayClustr/demo: kind: is no Ray kind; did you mean RayCluster?"),
        ("ray.io/v1", "v1", "1: RayCluster/demo: apiVersion: must be ray.io/v1"),
        ("name: demo", "name: Demo", "4: RayCluster/Demo: metadata.name: must be"),
        ("name: demo", "labels: {}", "3: RayCluster: metadata.name: is required"),
        ("replicas: 2", '"\\e[2J": 2', "16: RayCluster/demo: spec.workerGroupSpecs[0].\\x1b[2J: is not"),
    ],
)
def test_a_mistake_is_told_with_its_line_and_field(render, old, new, said):
    outcome = render(CLUSTER.replace(old, new))
    assert (outcome.code, outcome.stdout) == (1, "")
    assert outcome.stderr.startswith(f"ray.yaml:{said}")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        pytest.param(BOMB, "more than 300,000 values", id="aliases"),
        pytest.param("[" * 100, "nested more than 64", id="deep"),
        pytest.param("#" * (MAX_BYTES + 1), "larger than 8 MiB", id="large"),
        pytest.param("# café".encode("latin-1"), "save it as UTF-8", id="latin-1"),
        pytest.param("metadata:\n\tname: x", "indent with spaces", id="tab"),
        pytest.param("apiVersion:\xa0v1\nkind: X", "no-break space", id="no-break space"),
        pytest.param("kind: X\nname: {{ .Values.name }}", "helm template", id="template"),
        pytest.param(OTHER, "has no RayCluster", id="other kinds"),
        pytest.param("words", "no Kubernetes object", id="prose"),
    ],
)
def test_unusable_input_gets_one_line(render, content, said):
    assert said in render(content).refusal()


RULE = {"policy": "DeleteSelf", "condition": {"jobStatus": "FAILED"}}
KEEP = {"policy": "DeleteNone"}


@pytest.mark.parametrize(
    ("manifest", "field"),
    [
        (ray_cluster(managedBy="example.com/other"), "spec.managedBy"),
        (ray_job(managedBy=""), "spec.managedBy"),
        (ray_job(rayClusterSpec=cluster_spec(managedBy="other")), "spec.rayClusterSpec.managedBy"),
        *(
            (ray_job(deletionStrategy=strategy), "spec.deletionStrategy")
            for strategy in (
                {},
                {"onSuccess": KEEP},
                {"onSuccess": {}, "deletionRules": [RULE]},
                {"onSuccess": KEEP, "onFailure": KEEP, "deletionRules": []},
                {"deletionRules": [RULE | {"condition": {}}]},
                {
                    "deletionRules": [
                        RULE | {"condition": {"jobStatus": "FAILED", "jobDeploymentStatus": "Failed"}}
                    ]
                },
            )
        ),
    ],
)
def test_what_a_cel_rule_refuses_is_refused(render, manifest, field):
    assert f": {field}" in render(manifest).refusal()


def test_rendering_leaves_the_generated_client_unloaded():
    code = "import sys, raycontroller.insight.admission; sys.exit('kubernetes_asyncio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    "flags", [["-n", "plan"], ["-nplan"], ["-n=plan"], ["-o", "yaml", "--namespace=plan"]]
)
def test_kubectls_flags_may_come_before_the_command(command, render, flags):
    expected = objects(render(CLUSTER, "-n", "plan"), "Pod")
    assert objects(command(*flags, "render", "-f", "ray.yaml"), "Pod") == expected


def test_every_sample_renders(command):
    outcome = command("render", "-f", str(SAMPLES), "-n", "team", "-o", "json")
    assert outcome.code == 0, outcome.stderr
    items = json.loads(outcome.stdout)["items"]
    assert {"Pod", "Service", "Job", "Role"} <= {each["kind"] for each in items}
    assert {each["metadata"]["namespace"] for each in items} == {"team"}


def test_one_pod_stands_for_its_group_unless_all_are_asked_for(render):
    cluster = ray_cluster(workers=[worker_group(replicas=2, numOfHosts=2), worker_group("none", replicas=0)])
    assert "group workers, which starts with 4 Pods" in render(cluster).stdout
    assert [len(objects(render(cluster, *flags), "Pod")) for flags in ([], ["--all-pods"])] == [3, 5]
    assert render(cluster, "--all-pods").stdout == render(cluster, "--all-pods").stdout


def test_the_operators_settings_reach_the_pods(render):
    header = "apiVersion: config.ray.io/v1alpha1\nkind: Configuration\n"
    Path("config").write_text(header + "defaultPodLabels: {team: a}\n")
    flags = ("--config=config", "--feature-gates=RayMultiHostIndexing=false")
    _, worker = objects(render(CLUSTER, *flags, ENABLE_INIT_CONTAINER_INJECTION="false"), "Pod")
    assert worker["metadata"]["labels"]["team"] == "a"
    assert "ray.io/worker-group-replica-index" not in worker["metadata"]["labels"]
    assert "initContainers" not in worker["spec"]
    assert len(objects(render(ray_job(), "--batch-scheduler=volcano"), "PodGroup")) == 1


def test_the_namespace_is_the_files_then_the_flags_then_the_contexts(render):
    contexts = [{"name": name, "context": {"namespace": f"of-{name}"}} for name in "ab"]
    Path("kube").write_text(json.dumps({"contexts": contexts, "current-context": "a"}))

    def namespace(content, *flags):
        return objects(render(content, "--kubeconfig=kube", *flags), "Pod")[0]["metadata"]["namespace"]

    assert [namespace(CLUSTER), namespace(CLUSTER, "--context=b")] == ["of-a", "of-b"]
    assert [namespace(CLUSTER, "-nflag"), namespace(ray_cluster(namespace="own"))] == ["flag", "own"]
    assert "is not flag" in render(ray_cluster(namespace="own"), "-n", "flag").refusal()


def test_a_job_on_a_selected_cluster_is_valid_and_has_nothing_to_print(render):
    outcome = render(ray_job(clusterSelector=selector()))
    assert (outcome.code, outcome.stdout, "is valid" in outcome.stderr) == (0, "", True)


@pytest.mark.parametrize("words", [[], ["rayjob"], ["pod/x"], ["rayjob/.."], ["rayjob/x", "-n", "../x"]])
def test_explain_wants_one_ray_resource(command, words):
    assert "--help" in command("explain", *words).refusal(2)


@pytest.mark.parametrize("flag", ["--namespace=team-", "--request-timeout=-5s", "--request-timeout=soon"])
def test_a_bad_value_is_refused_by_the_name_of_its_flag(command, flag):
    assert flag.split("=")[0] in command("explain", "rayjob/x", "--kubeconfig=absent", flag).refusal(2)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_completion_script(command, shell):
    assert f"_RAYCONTROLLER_COMPLETE={shell}_complete" in command("completion", shell).stdout
