from pathlib import Path

import pytest
import yaml

from raycontroller.manifests import auth, budgets, ingress, pods, rbac, services, storage
from tests.specs import head_group, worker_group
from tests.unit.manifests.built import REDIS, cluster, head

AUTOSCALING = {"enableInTreeAutoscaling": True}
INGRESS = {"head": head_group(enableIngress=True)}
LONG = "abc" + "1" + "x" * 49
CLIPPED = "r" + "x" * 49

OPTIONAL = [
    (services.headless_service, {"workers": [worker_group(numOfHosts=2)]}, f"{LONG}-headless"),
    (services.serve_service, {"annotations": {"ray.io/enable-serve-service": "true"}}, f"{LONG}-serve-svc"),
    (ingress.ingress, INGRESS, "x" * 37 + "-head-ingress"),
    (ingress.route, INGRESS, LONG[:44]),
    (rbac.service_account, AUTOSCALING, CLIPPED),
    (rbac.role, AUTOSCALING, CLIPPED),
    (rbac.role_binding, AUTOSCALING, CLIPPED),
    (storage.gcs_claim, {"gcsFaultToleranceOptions": {"backend": "rocksdb"}}, f"{LONG}-gcs-pvc"),
    (storage.redis_cleanup_job, {"gcsFaultToleranceOptions": REDIS}, "x" * 49 + "-redis-cleanup"),
]
ALWAYS = [
    (pods.head_pod, {}, None),
    (services.head_service, {}, f"{LONG}-head-svc"),
    (auth.token_secret, {}, CLIPPED),
]


@pytest.mark.parametrize(("build", "fields", "name"), ALWAYS + OPTIONAL)
def test_a_child_has_kuberays_name_the_clusters_label_and_its_owner(build, fields, name):
    metadata = build(cluster(name=LONG, **fields))["metadata"]
    assert (metadata.get("name"), metadata["namespace"]) == (name, "default")
    assert metadata["labels"]["ray.io/cluster"] == LONG
    assert [(owner["uid"], owner["controller"]) for owner in metadata["ownerReferences"]] == [
        (f"uid-{LONG}", True)
    ]


@pytest.mark.parametrize("build", [case[0] for case in OPTIONAL])
def test_a_plain_cluster_has_no_optional_child(build):
    assert build(cluster()) is None


def rights(**fields):
    return {
        (verb, resource, *rule.get("resourceNames", ()))
        for rule in rbac.role(cluster(autoscalerOptions={"version": "v2"}, **AUTOSCALING, **fields))["rules"]
        for verb in rule["verbs"]
        for resource in rule["resources"]
    }


@pytest.mark.parametrize(
    ("fields", "more"),
    [
        ({}, set()),
        ({"annotations": {"ray.io/ippr": "{}"}}, {("patch", "pods"), ("patch", "pods/resize")}),
        ({"idleTerminationOptions": {"timeoutSeconds": 60}}, set()),
        (
            {"idleTerminationOptions": {"timeoutSeconds": 60, "policy": "Delete"}},
            {("delete", "rayclusters", "demo")},
        ),
    ],
)
def test_the_autoscaler_has_only_the_rights_that_its_features_need(fields, more):
    reading = {("get", "pods"), ("list", "pods"), ("watch", "pods"), ("get", "rayclusters", "demo")}
    assert rights(**fields) == reading | {("patch", "rayclusters", "demo")} | more


def test_an_account_in_the_template_is_bound_by_its_whole_name_and_not_created():
    fields = {"head": head_group(pod={"serviceAccountName": LONG}), **AUTOSCALING}
    assert rbac.service_account(cluster(**fields)) is None
    assert [subject["name"] for subject in rbac.role_binding(cluster(**fields))["subjects"]] == [LONG]
    assert head(**fields)["spec"]["serviceAccountName"] == LONG


@pytest.mark.parametrize(
    ("wanted", "pods"),
    [
        ({"minAvailable": 4}, 4),
        ({"minAvailable": "45%"}, 5),
        ({"maxUnavailable": 0}, 10),
        ({"maxUnavailable": "15%"}, 8),
        ({"maxUnavailable": 11}, 0),
    ],
)
def test_a_budget_is_a_whole_number_of_pods_that_must_stay(wanted, pods):
    group = worker_group(replicas=5, numOfHosts=2, podDisruptionBudget=wanted)
    [budget] = budgets.disruption_budgets(cluster(workers=[group, worker_group("without")]))
    selector = {"ray.io/cluster": "demo", "ray.io/node-type": "worker", "ray.io/group": "workers"}
    assert budget["spec"] == {"selector": {"matchLabels": selector}, "minAvailable": pods}


def test_budgets_never_share_a_name():
    wanted = {"podDisruptionBudget": {"maxUnavailable": 0}}
    names = {
        budget["metadata"]["name"]
        for name, groups in (("a", ["b-c", "B-c", "head", "b-head"]), ("a-b", ["c"]))
        for budget in budgets.disruption_budgets(
            cluster(name=name, head=head_group(**wanted), workers=[worker_group(g, **wanted) for g in groups])
        )
    }
    assert len(names) == 7


def test_the_operator_holds_every_right_that_it_grants():
    """The API server refuses a Role with more."""
    role, _ = yaml.safe_load_all((Path(__file__).parents[3] / "config/rbac/operator.yaml").read_text())
    held = {(verb, kind) for rule in role["rules"] for verb in rule["verbs"] for kind in rule["resources"]}
    idle = {"timeoutSeconds": 60, "policy": "Delete"}
    granted = rights(annotations={"ray.io/ippr": "{}"}, idleTerminationOptions=idle)
    assert {right[:2] for right in granted} <= held
