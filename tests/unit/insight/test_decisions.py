from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from raycontroller.api import labels
from raycontroller.api.gates import Gate
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.insight import forecast
from raycontroller.insight.blockers import Judge
from raycontroller.insight.edits import Edit
from raycontroller.insight.explaining import explanation
from raycontroller.insight.family import Family
from raycontroller.kube.objects import format_time
from raycontroller.manifests.pods import head_pod, worker_pod
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.settings import Settings
from tests.specs import head_group, ray_cluster, stored, worker_group

NOW = datetime(2026, 1, 2, tzinfo=UTC)
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
ROLLING = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}}
NEWER = {"image": "ray:newer"}


def cluster(**spec):
    return RayObject.decode(stored(ray_cluster(**spec)))


def running(resource):
    facts = Blueprint.of(resource, Settings()).cluster
    pods = [head_pod(facts)]
    for group in facts.spec.worker_group_specs:
        pods += [worker_pod(facts, group)] * group.desired_pods
    named = (pod | {"metadata": pod["metadata"] | {"name": f"pod-{at}"}} for at, pod in enumerate(pods))
    return Family(RAY_CLUSTERS, resource, pods=[Pod.decode(stored(pod) | {"status": READY}) for pod in named])


def effects(before, after):
    return forecast.of_edit(running(before), Edit(before, after), Settings(), NOW)


def test_a_rolling_update_is_followed_to_its_end_however_many_groups_there_are():
    def groups(**fields):
        return [worker_group(f"g{number}", replicas=9, **fields) for number in range(40)]

    after = cluster(
        head=head_group(container=NEWER), workers=groups(container=NEWER), upgradeStrategy=ROLLING
    )
    found = effects(cluster(workers=groups(), upgradeStrategy=ROLLING), after)
    assert [(each.action, len(each.pods), len(each.causes)) for each in found] == [
        ("restart", 1, 1),
        *[("restart", 9, 1)] * 40,
    ]


def test_fewer_replicas_remove_no_pod_of_the_autoscalers():
    before, after = (
        cluster(workers=[worker_group(replicas=n)], enableInTreeAutoscaling=True) for n in (5, 1)
    )
    [effect] = effects(before, after)
    assert (effect.action, effect.pods, "only the autoscaler" in effect.message) == ("in-place", (), True)


@pytest.mark.parametrize(
    ("named", "why"), [([], "the group was scaled down"), (["pod-1"], "it is in workersToDelete")]
)
def test_a_pod_that_a_smaller_size_takes_away_is_not_said_to_restart(named, why):
    before = cluster(workers=[worker_group(replicas=3)], upgradeStrategy=ROLLING)
    edited = worker_group(replicas=2, container=NEWER, scaleStrategy={"workersToDelete": named})
    found = effects(before, cluster(workers=[edited], upgradeStrategy=ROLLING))
    assert [(each.message, each.pods) for each in found] == [
        ("Group workers restarts 2 Pods: its template changed", ["pod-2", "pod-3"]),
        (f"Group workers loses 1 Pod: {why}", ["pod-1"]),
    ]


def test_under_recreate_too_a_pod_in_workers_to_delete_is_the_one_that_is_lost():
    recreate = {"type": "Recreate"}
    before = cluster(workers=[worker_group(replicas=3)], upgradeStrategy=recreate)
    edited = worker_group(replicas=2, container=NEWER, scaleStrategy={"workersToDelete": ["pod-1"]})
    found = effects(before, cluster(workers=[edited], upgradeStrategy=recreate))
    assert [each.pods for each in found if each.action == "scale"] == [["pod-1"]]


def test_a_cluster_with_two_heads_is_not_drawn_as_ready():
    one = running(cluster())
    two = replace(one, pods=[*one.pods, one.pods[0]])
    states = [explanation(each, [], Judge(Settings(), NOW)).tree.state for each in (one, two)]
    assert states == ["Ready", "NotReady"]


def test_a_field_that_restarts_nothing_is_no_cause():
    edited = worker_group(container=NEWER, pod={"tolerations": [{"key": "spot"}]}, maxReplicas=9)
    [effect] = effects(cluster(upgradeStrategy=ROLLING), cluster(workers=[edited], upgradeStrategy=ROLLING))
    assert [each.told() for each in effect.causes] == [
        {
            "field": "spec.workerGroupSpecs[workers].template.spec.containers[ray-worker].image",
            "change": "changed",
            "from": "rayproject/ray:2.61.0",
            "to": "ray:newer",
        }
    ]


@pytest.mark.parametrize(
    ("held_back", "then", "action"),
    [
        ({"suspend": True}, {"suspend": True}, "stop"),
        ({"suspend": True}, {}, "in-place"),
        ({"workers": [worker_group(replicas=3)]}, {"workers": [worker_group(replicas=3)]}, "scale"),
    ],
)
def test_the_end_of_a_pause_sets_off_what_it_held_back(held_back, then, action):
    edit = Edit(cluster(annotations={labels.PAUSED: "true"}, **held_back), cluster(**then))
    assert [each.action for each in forecast.of_edit(running(cluster()), edit, Settings(), NOW)] == [action]


def test_mutual_tls_restarts_every_pod_and_a_network_policy_none():
    settings, before = Settings(gates=frozenset(Gate)), cluster(upgradeStrategy=ROLLING)

    def foreseen(**spec):
        edit = Edit(before, cluster(upgradeStrategy=ROLLING, **spec))
        found = forecast.of_edit(running(before), edit, settings, NOW)
        return [(each.action, [cause.field for cause in each.causes]) for each in found]

    assert foreseen(tlsOptions={"enabled": True}) == [("restart", ["spec.tlsOptions.enabled"])] * 2
    assert foreseen(networkPolicy={"mode": "DenyAll"}) == [("in-place", [])]


def test_moving_a_group_is_one_change():
    a, b = worker_group("a"), worker_group("b")
    [change] = Edit(cluster(workers=[a, b]), cluster(workers=[b, a])).changes
    assert change.told() == {"field": "spec.workerGroupSpecs", "change": "reordered"}


@pytest.mark.parametrize(("age", "advice"), [(5, "Unless it was edited"), (60, "Start the operator")])
def test_an_expired_lease_means_that_no_operator_runs(age, advice):
    renewed = format_time(NOW - timedelta(seconds=age))
    spec = {"holderIdentity": "one", "leaseDurationSeconds": 15, "renewTime": renewed}
    leases = [{"metadata": {"namespace": "ray-system"}, "spec": spec}]
    assert explanation(running(cluster()), leases, Judge(Settings(), NOW)).blocker.remedy.startswith(advice)
