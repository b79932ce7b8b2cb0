"""Our side comes from the real builders. KubeRay's is the same, respelled as KubeRay would have it."""

import json
from copy import deepcopy
from datetime import UTC, datetime

import pytest

from e2e.compare.cases import one_tick_ago, read_cases
from e2e.compare.report import Report
from e2e.compare.rules import RULES
from e2e.sandbox.images import CHECKOUT
from raycontroller.api.gates import DEFAULT_GATES
from raycontroller.api.validation import parse_job
from raycontroller.kube.objects import Meta
from raycontroller.manifests.auth import token_secret
from raycontroller.manifests.pods import head_pod
from raycontroller.manifests.rayjob.attempt import Attempt
from raycontroller.manifests.rayjob.children import submitter_job
from raycontroller.manifests.rbac import role
from raycontroller.manifests.services import head_service
from tests.job_specs import ray_job
from tests.specs import env, head_group, ray_cluster, stored, worker_group
from tests.unit.manifests.built import cluster, head, ray, variables, worker

START = "KUBERAY_GEN_RAY_START_CMD"
LIMIT = "ulimit -n ${RAY_START_ULIMIT_OPEN_FILES:-65536}"


def served(manifest, **metadata):
    """As the API server returns it."""
    manifest = deepcopy(manifest)
    if prefix := manifest["metadata"].get("generateName"):
        manifest["metadata"]["name"] = prefix + metadata.pop("suffix", "bcdfg")
    return stored(manifest, **{"uid": f"{manifest['kind']}-uid-{manifest['metadata']['name']}", **metadata})


def outcome(*objects, warnings=()):
    found = [each if "uid" in each["metadata"] else served(each) for each in objects]
    return {"objects": found, "warnings": list(warnings), "faults": []}


def report(theirs, ours):
    return Report({"a.yaml": theirs}, {"a.yaml": ours})


def causes(theirs, ours, *shared):
    return sorted(report(outcome(*theirs, *shared), outcome(*ours, *shared)).causes)


def entry(container, name):
    return next(each for each in container["env"] if each["name"] == name)


def as_kuberays(pod, *, setup="", edit=("", "")):
    """With a plain script, and with one edit of the generated command."""
    pod = deepcopy(pod)
    start = variables(ray(pod))[START].replace(*edit).replace(" --", "  --") + " "
    entry(ray(pod), START)["value"] = start
    ray(pod)["args"] = [f"{setup}{LIMIT}; {start}"]
    return pod


@pytest.mark.parametrize("row", sorted({rule.row for rule in RULES}))
def test_a_rule_names_one_row_of_the_docs(row):
    assert (CHECKOUT / "docs" / "differences.md").read_text().count(f"\n| {row}") == 1


@pytest.mark.parametrize("pod", [head, worker])
def test_another_script_around_the_same_command_is_documented(pod):
    found = report(outcome(as_kuberays(pod())), outcome(pod()))
    assert (found.passes, found.documented.total()) == (True, 1)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (("=8080", "=9090"), "metrics-export-port: differs"),
        ((" --block", ""), "block: only here"),
        ((" --block", " --block --num-cpus=2"), "num-cpus: only in KubeRay"),
    ],
)
def test_another_parameter_is_a_difference(edit, cause):
    assert causes([as_kuberays(head(), edit=edit)], [head()]) == [
        f"Pod spec.containers.(first).ray start.{cause}"
    ]


def test_the_set_up_must_be_the_same():
    ours = worker(worker_group(container={"command": ["echo"], "args": ["1"]}))
    assert causes([as_kuberays(ours, setup=" echo  1  && ")], [ours]) == []
    assert causes([as_kuberays(ours, setup=" echo  2  && ")], [ours]) == [
        "Pod spec.containers.(first).args: differs"
    ]


@pytest.mark.parametrize(
    ("url", "fields", "is_documented"),
    [
        ("52365/api/local_raylet_healthz", {}, True),
        ("52366/api/local_raylet_healthz", {}, False),
        ("52365/api/local_raylet_healthz localhost:8000/-/healthz", {}, False),
        ("52365/api/local_raylet_healthz", {"failureThreshold": 3}, False),
    ],
)
def test_a_probe_must_ask_the_same_and_as_patiently(url, fields, is_documented):
    theirs = worker()
    del ray(theirs)["startupProbe"]
    timing = {key: value for key, value in ray(theirs)["livenessProbe"].items() if key != "httpGet"}
    handler = {"exec": {"command": ["bash", "-c", f"wget http://localhost:{url}"]}}
    ray(theirs)["livenessProbe"] = timing | handler | {"initialDelaySeconds": 30} | fields
    assert (causes([theirs], [worker()]) == []) == is_documented


@pytest.mark.parametrize(
    ("edit", "is_documented"),
    [
        (("", ""), True),
        (("a.py", "b.py"), False),
        (("0.500000", "1.000000"), False),
        (("numpy", "scipy"), False),
        ((":8265", ":8266"), False),
    ],
)
def test_a_submitter_must_send_the_same_job(edit, is_documented):
    job = stored(
        ray_job(entrypoint="python a.py; true", entrypointNumCpus=0.5, runtimeEnvYAML="pip: [numpy]")
    )
    ours = submitter_job(Attempt(Meta.of(job), parse_job(job, DEFAULT_GATES), "id", "demo"), cluster())
    runtime_env = json.dumps(json.dumps({"pip": ["numpy"]}))
    script = (
        f"ray job submit --address http://{cluster().fqdn}:8265 --no-wait --runtime-env-json {runtime_env}"
        " --submission-id id --entrypoint-num-cpus 0.500000 -- python a.py; true ; fi ; ray job logs id"
    )
    theirs = deepcopy(ours)
    ray(theirs["spec"]["template"])["args"] = [script.replace(*edit)]
    assert (causes([theirs], [ours]) == []) == is_documented


@pytest.mark.parametrize(("options", "count"), [({}, 0), ({"mode": "token"}, 2)])
def test_only_a_cluster_without_a_mode_may_have_a_token_here_alone(options, count):
    built = cluster(authOptions=options)
    theirs = head_pod(built)
    ray(theirs)["env"].remove(entry(ray(theirs), "RAY_AUTH_TOKEN"))
    assert (
        len(causes([theirs], [head_pod(built), token_secret(built)], ray_cluster(authOptions=options)))
        == count
    )


def test_a_generated_token_may_not_hide_one_that_the_head_has():
    ours = head()
    ray(ours)["env"] += env(RAY_ENABLE_K8S_TOKEN_AUTH="true")
    theirs = deepcopy(ours)
    ray(theirs)["env"].remove(entry(ray(theirs), "RAY_AUTH_TOKEN"))
    assert causes([theirs], [ours]) == ["Pod spec.containers.(first).env.RAY_AUTH_TOKEN: only here"]


def test_a_narrower_role_is_documented_and_a_lost_right_is_not():
    ours = role(cluster(enableInTreeAutoscaling=True))
    theirs = deepcopy(ours)
    del theirs["rules"][1]["resourceNames"]
    theirs["rules"][0]["verbs"].append("patch")
    assert causes([theirs], [ours], ray_cluster()) == []
    ours["rules"][0]["verbs"].remove("watch")
    assert causes([theirs], [ours], ray_cluster()) == ["Role rules.watch pods: only in KubeRay"]


def test_the_order_of_variables_counts_only_where_one_mentions_another():
    def pods(**values):
        orders = (env(**values), env(**values)[::-1])
        return [[head() | {"spec": {"containers": [{"name": "ray", "env": each}]}}] for each in orders]

    assert causes(*pods(A="1", B="2")) == []
    assert causes(*pods(A="1", B="$(A)")) == ["Pod spec.containers.(first).env.B.expands: only in KubeRay"]


def test_a_rewrite_in_go_changes_nothing():
    written = head_group(container={"resources": {"limits": {"cpu": 0.5}}}, rayStartParams={})
    rewritten = head_group(container={"resources": {"limits": {"cpu": "500m"}}}, metadata={"labels": {}})
    assert causes([ray_cluster(head=rewritten)], [ray_cluster(head=written)]) == []


@pytest.mark.parametrize("length", [3, 47])
def test_generated_names_uids_and_addresses_are_no_difference(length):
    def run(suffix, address):
        job, name = stored(ray_job(), name="j" * length), f"{'j' * length}-{suffix}"
        owner = {"kind": "RayJob", "name": "j" * length, "uid": job["metadata"]["uid"]}
        spec = {"name": name, "gcsFaultToleranceOptions": {"redisAddress": "redis"}}
        built = cluster(**spec)
        service = head_service(built)
        service["spec"]["clusterIP"] = address
        pod = served(head_pod(built), suffix=suffix[::-1], annotations={})
        return [job, stored(ray_cluster(**spec), ownerReferences=[owner]), service, pod]

    assert causes(run("bcdfg", "10.96.0.2"), run("z2456", "10.96.0.3")) == []


def test_a_port_that_the_user_chose_is_compared():
    written = head_group(headService={"spec": {"ports": [{"name": "a", "port": 1, "nodePort": 30001}]}})
    theirs, ours = (deepcopy(head_service(cluster(head=written))) for _ in range(2))
    ours["spec"]["ports"][0]["nodePort"] = 31234
    assert causes([theirs], [ours], ray_cluster(head=written)) == ["Service spec.ports.a.nodePort: differs"]


def test_a_resource_of_which_both_made_little_is_named_with_its_cause():
    resource = stored(ray_cluster())
    warning = {"note": "no good", "regarding": resource["metadata"]}
    refused, suspended = outcome(resource, warnings=[warning]), outcome(stored(ray_cluster(suspend=True)))
    assert report(refused, refused).gaps == ["a.yaml: RayCluster/demo: no good"]
    assert report(suspended, suspended).gaps == ["a.yaml: RayCluster/demo: it is suspended"]
    assert not report(refused, refused).passes
    assert list(report(outcome(resource, head()), refused).causes) == ["Pod (the object): only in KubeRay"]


def test_a_file_that_did_not_reach_the_operators_fails_the_run():
    whole = outcome(stored(ray_cluster()), head())
    partial = whole | {"faults": ["the API server refuses it"]}
    assert (report(whole, whole).passes, report(partial, partial).passes) == (True, False)


def test_one_cause_shows_once():
    theirs = head()
    theirs["metadata"]["labels"]["team"] = "vision"
    found = Report(*({file: outcome(pod) for file in "ab"} for pod in (theirs, head())))
    assert not found.passes
    assert found.text().count("metadata.labels.team") == 1
    assert "2 in a, b" in found.text()


def test_a_file_that_cannot_be_read_costs_no_other(tmp_path):
    (tmp_path / "bad.yaml").write_text("a: [")
    (tmp_path / "good.json").write_text(json.dumps(ray_cluster() | {"metadata": {"generateName": "a-"}}))
    bad, good = read_cases(tmp_path)
    assert "bad.yaml" in bad.faults[0]
    assert good.resources[0]["metadata"] == {"name": "a-00000", "namespace": good.namespace}


def test_a_job_gets_the_cluster_that_it_selects(tmp_path):
    (tmp_path / "job.json").write_text(json.dumps(ray_job(clusterSelector={"ray.io/cluster": "shared"})))
    (case,) = read_cases(tmp_path)
    assert [each["metadata"]["name"] for each in case.resources if each["kind"] == "RayCluster"] == ["shared"]


@pytest.mark.parametrize(
    ("spec", "since"),
    [
        ({"schedule": "0 9 * * *", "timeZone": "Asia/Taipei"}, datetime(2026, 1, 2, 0, 59, 59, tzinfo=UTC)),
        ({"schedule": "@every 1h"}, datetime(2026, 1, 2, 11, tzinfo=UTC)),
        ({"schedule": "soon"}, None),
    ],
)
def test_a_cron_job_starts_with_one_tick_due(spec, since):
    assert one_tick_ago(spec, datetime(2026, 1, 2, 12, tzinfo=UTC)) == since


def test_a_status_is_compared_but_for_its_times_and_generations():
    def observed(generation, **status):
        status = {"observedGeneration": generation, "lastUpdateTime": str(generation), **status}
        return [stored(ray_cluster(), generation=generation) | {"status": status}]

    assert causes(observed(2), observed(1)) == []
    assert causes(observed(2), observed(2, observedGeneration=1)) == [
        "RayCluster status.observedGeneration: differs"
    ]
    assert causes(observed(1, state="ready"), observed(1)) == ["RayCluster status.state: only in KubeRay"]
