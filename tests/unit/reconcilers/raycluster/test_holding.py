"""What waits, and what rolls out, when a cluster comes over from KubeRay."""

from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.insight import forecast
from raycontroller.insight.blockers import Judge
from raycontroller.insight.edits import Edit
from raycontroller.insight.family import Family
from raycontroller.manifests.hashes import TEMPLATE_HASH
from raycontroller.manifests.pods import head_pod, worker_pod
from raycontroller.manifests.services import head_service
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.history import History
from raycontroller.reconcilers.raycluster.hold import NO_HOLD, Hold
from raycontroller.reconcilers.raycluster.holding import may_hold
from raycontroller.reconcilers.raycluster.planning import plan_pods
from raycontroller.reconcilers.raycluster.status import Report
from raycontroller.reconcilers.raycluster.unseen_edits import was_edited, witnesses
from raycontroller.runtime.conditions import find_condition
from raycontroller.runtime.failures import Failure
from raycontroller.settings import Settings
from tests.specs import IMAGE, env, head_group, ray_cluster, stored, worker_group

NOW = datetime(2026, 1, 2, tzinfo=UTC)
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
AUTOSCALED = {"enableInTreeAutoscaling": True}
RECREATE = {"upgradeStrategy": {"type": "Recreate"}}


def group(name="workers", **fields):
    return worker_group(name, **{"maxReplicas": 5, **fields})


BOTH = {"workers": [group(), group("old")]}
ONE = {"workers": [group()]}


def cluster(spec, generation=1):
    return RayObject.decode(stored(ray_cluster(**spec), generation=generation))


def blueprint(resource):
    return Blueprint.of(resource, Settings())


def inherited(started, seen, now=None, *, conditions=()):
    """KubeRay made it as `started` and last reported on `seen`. It was edited to `now` after that."""
    facts = blueprint(cluster(started)).cluster
    pods = [head_pod(facts), *(worker_pod(facts, each) for each in facts.spec.worker_group_specs)]
    for number, pod in enumerate(pods):
        pod["metadata"] |= {"name": f"pod-{number}", "annotations": {labels.RECREATE_HASH: "THEIRS"}}
    conditions = [
        {"type": each, "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}
        for each in ("HeadPodReady", *conditions)
    ]
    status = {**blueprint(cluster(seen)).totals, "observedGeneration": 2, "conditions": conditions}
    return Family(
        RAY_CLUSTERS,
        replace(cluster(now or seen, 3 if now else 2), status=status),
        pods=[Pod.decode(stored(pod) | {"status": READY}) for pod in pods],
        services=[head_service(facts)],
    )


def hold(family):
    return family.as_held(blueprint(family.resource), NOW).hold


def taken_over(family):
    """With its hold stored, and a status of ours."""
    resource = hold(family).put_on(family.resource)
    generation = {"observedGeneration": resource.meta.generation}
    conditions = [each | generation for each in resource.status["conditions"]]
    return replace(family, resource=replace(resource, status={**generation, "conditions": conditions}))


def edited(family, spec):
    return replace(family, resource=replace(family.resource, spec=cluster(spec).spec))


@pytest.mark.parametrize(
    ("seen", "now", "held"),
    [
        pytest.param(ONE, None, ("old",), id="KubeRay saw it"),
        pytest.param(ONE, ONE | {"rayVersion": "2.61.1"}, ("old",), id="and an edit that it did not report"),
        pytest.param(
            ONE | AUTOSCALED, {"workers": [group(replicas=4)]} | AUTOSCALED, ("old",), id="and autoscaling"
        ),
        pytest.param(BOTH, ONE, (), id="removed in the switch"),
        pytest.param(BOTH | AUTOSCALED, ONE | AUTOSCALED, (), id="removed in the switch, autoscaled"),
        pytest.param(BOTH, {"workers": [group(), group("new")]}, (), id="renamed in the switch"),
        pytest.param(ONE, {"workers": [group(replicas=2)]}, (), id="the next edit came in the switch"),
    ],
)
def test_a_removed_group_waits_only_if_kuberay_had_ignored_it(seen, now, held):
    assert hold(inherited(BOTH, seen, now)).groups == held


@pytest.mark.parametrize(
    ("field", "is_held"), [({}, True), ({"suspend": False}, False), ({"suspend": True}, False)]
)
def test_a_suspended_cluster_resumes_at_the_switch_only_for_an_explicit_false(field, is_held):
    assert hold(inherited(ONE, ONE | field, conditions=["RayClusterSuspended"])).suspension is is_held


@pytest.mark.parametrize(
    ("edit", "held"),
    [
        ({}, ""),
        ({"head": head_group(serviceType="LoadBalancer")}, "demo-head-svc"),
        ({"head": head_group(headService={"spec": {}})}, "demo-head-svc"),
        ({"head": head_group(rayStartParams={"port": "7000"})}, "demo-head-svc"),
        ({"headServiceAnnotations": {"example.com/internal": "false"}}, "demo-head-svc"),
    ],
)
def test_a_head_service_stays_if_its_clients_could_notice_the_change(edit, held):
    assert hold(inherited(ONE, ONE | edit)).service == held


@pytest.mark.parametrize(
    ("base", "edit", "lasts"),
    [
        (AUTOSCALED, {"workers": [group(replicas=3, scaleStrategy={"workersToDelete": ["pod-1"]})]}, True),
        ({}, {"workers": [group(priority=0, numOfHosts=1)]}, True),
        ({}, {"workers": [group(replicas=3)]}, False),
        (AUTOSCALED, {"workers": [group(maxReplicas=4)]}, False),
        ({}, {"workers": [group(container={"image": "new"})]}, False),
        ({}, {"suspend": False}, False),
    ],
)
def test_a_hold_outlasts_the_autoscaler_and_new_defaults_but_no_edit(base, edit, lasts):
    family = taken_over(inherited(BOTH, ONE | base))
    assert bool(hold(edited(family, ONE | base | edit)).groups) is lasts


def test_nothing_is_looked_at_for_a_cluster_that_is_new_or_ours():
    assert not may_hold(cluster(ONE))
    assert not may_hold(taken_over(inherited(ONE, ONE)).resource)


def test_a_condition_that_someone_else_added_does_not_make_our_cluster_kuberays():
    ours = taken_over(inherited(ONE, ONE)).resource
    conditions = [*ours.status["conditions"], {"type": "Audited", "status": "True"}]
    assert not may_hold(replace(ours, status=ours.status | {"conditions": conditions}))


def test_a_lowered_bound_deletes_no_pod_of_an_autoscaled_cluster():
    family = inherited(ONE | AUTOSCALED, {"workers": [group(maxReplicas=0)]} | AUTOSCALED)
    plan = blueprint(family.resource)
    assert not any(each.delete for each in plan_pods(plan, family.as_held(plan, NOW), History()))


def test_a_hold_is_named_beside_a_fault_and_does_not_hide_it():
    family = taken_over(inherited(BOTH, ONE))
    failures = [Failure("FailedToCreateRole", "Create", "refused")]
    status = Report(family.as_cluster(NOW), blueprint(family.resource), None, failures).status()
    stalled = find_condition(status, "Stalled")
    assert (stalled.reason, stalled.message) == (
        "FailedToCreateRole",
        f"refused; {hold(family).cause.message}",
    )


@pytest.mark.parametrize("note", ["", "{", "[]", '{"groups": 1}', '{"edition": "x", "suspension": true}'])
def test_a_note_that_is_not_this_clusters_is_dropped(note):
    family = taken_over(inherited(ONE, ONE))
    meta = replace(family.resource.meta, annotations={labels.HELD_EDITS: note})
    resource = replace(family.resource, meta=meta)
    after = replace(family, resource=resource).as_held(blueprint(resource), NOW).resource
    assert (Hold.of(after), after.meta.annotations) == (NO_HOLD, {})


def test_explain_names_what_is_held_and_plan_what_the_next_edit_sets_off():
    family = taken_over(inherited(BOTH, ONE))
    blocker = Judge(Settings(), NOW).first(family)
    assert (blocker.reason, blocker.message.endswith("the removal of group old")) == ("EditsHeld", True)

    def deleted(after):
        effects = forecast.of_edit(family, Edit(family.resource, after), Settings(), NOW)
        return [pod for effect in effects for pod in effect.pods]

    assert deleted(edited(family, {"workers": [group(maxReplicas=9)]}).resource) == ["pod-2"]
    assert deleted(replace(family.resource, meta=replace(family.resource.meta, labels={"a": "b"}))) == []


def test_plan_knows_that_an_edit_restarts_kuberays_pods_under_recreate():
    family = inherited(RECREATE, RECREATE)
    after = edited(family, RECREATE | {"rayVersion": "2.61.1"}).resource
    effects = forecast.of_edit(family, Edit(family.resource, after), Settings(), NOW)
    assert [(each.action, each.pods) for each in effects] == [("restart", ["pod-0"]), ("restart", ["pod-1"])]


@pytest.mark.parametrize(
    ("seen", "now", "asked"), [(RECREATE, RECREATE, 2), (RECREATE, None, 0), (ONE, ONE, 0)]
)
def test_pods_are_read_only_under_recreate_and_if_kuberays_status_is_behind(seen, now, asked):
    family = inherited(seen, seen, now)
    found = witnesses(blueprint(family.resource), family.as_cluster(NOW))
    assert [TEMPLATE_HASH in pod.meta.annotations for _, pod in found] == [False] * asked


def test_no_pod_tells_of_an_edit_that_kuberay_would_have_let_pass():
    family = inherited(RECREATE, RECREATE, RECREATE)
    head, worker = family.pods

    def asked(**meta):
        changed = replace(family, pods=[replace(head, meta=replace(head.meta, **meta)), worker])
        return [pod.name for _, pod in witnesses(blueprint(family.resource), changed.as_cluster(NOW))]

    assert asked(annotations={}) == []
    assert asked(created=NOW) == [head.name]


STARTED = {"env": env(A="1"), "args": ["echo hello"], "resources": {"limits": {"cpu": "1000m"}}}
PARAMS = {"num-cpus": "10", "block": "true"}


def admitted(pod, **rewritten):
    """The server spells a quantity its own way, and a webhook takes the image from a mirror."""
    pod = deepcopy(pod)
    ray = pod["spec"]["containers"][0]
    ray["image"] = f"mirror/{ray['image']}"
    ray["resources"] = {"limits": {"cpu": ray["resources"]["limits"]["cpu"].replace("000m", "")}}
    ray |= rewritten
    return {"metadata": {}, **pod}


def kuberays(**rewritten):
    command = "echo hello && ray start --block --num-cpus=10 "
    template = worker_group(container=STARTED, metadata={"labels": {"revision": "1"}})["template"]
    return admitted(template, command=["bash", "-c"], args=[command], **rewritten)


def shows_edit(live, container=None, fields=None, **rewritten):
    now = worker_group(container=STARTED | (container or {}), **{"rayStartParams": PARAMS, **(fields or {})})
    facts = blueprint(cluster({"workers": [now]})).cluster
    [workers] = facts.spec.worker_group_specs
    return was_edited(workers, live, admitted(worker_pod(facts, workers), **rewritten))


@pytest.mark.parametrize(
    ("container", "fields"),
    [
        ({"image": "new"}, {}),
        ({"env": env(A="2")}, {}),
        ({"env": env(A="1", B="1")}, {}),
        ({"args": ["echo goodbye"]}, {}),
        ({"resources": {"limits": {"cpu": "2000m"}}}, {}),
        ({}, {"metadata": {"labels": {"revision": "2"}}}),
        ({}, {"rayStartParams": {"num-cpus": "1"}}),
        ({}, {"rayStartParams": {"num-cpus": "1\n"}}),
        ({}, {"rayStartParams": {"disable-usage-stats": "true"}}),
    ],
)
def test_a_pod_shows_a_value_that_was_set_or_changed(container, fields):
    assert shows_edit(kuberays(), container, fields)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"pod": {"tolerations": [{"key": "spot"}]}},
        {"pod": {"serviceAccount": "overridden", "schedulerName": "overridden"}},
        {"metadata": {"labels": {labels.REPLICA_INDEX: "overridden"}}},
        {"rayStartParams": {"block": "overridden"}},
        {"rayStartParams": {"resources": "'{\"respelled\": 1.0}'"}},
        {"rayStartParams": {"num-gpus": ""}, "resources": {"GPU": "1"}},
    ],
)
def test_what_kuberay_overrides_or_does_not_hash_is_no_edit(fields):
    assert not shows_edit(kuberays(), fields=fields)


@pytest.mark.parametrize(
    ("value", "written"),
    [("1\n", "--any=1\n "), ("true\n", "--any=true\n "), ("True", "--any "), ("false", "")],
)
def test_a_param_as_kuberay_spells_it_is_no_edit(value, written):
    live = kuberays()
    live["spec"]["containers"][0]["args"][0] += written
    assert not shows_edit(live, fields={"rayStartParams": {"any": value}})


@pytest.mark.parametrize("field", ["labels", "annotations"])
def test_a_key_that_someone_may_have_removed_from_the_pod_is_no_edit(field):
    assert not shows_edit(kuberays(), fields={"metadata": {field: {"example.com/removed": "yes"}}})


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ({"image": f"{IMAGE}@sha256:aa"}, {"image": f"{IMAGE}@sha256:bb"}),
        ({"resources": {"limits": {"cpu": "3"}}}, {"resources": {"limits": {"cpu": "4"}}}),
    ],
)
def test_a_webhook_that_answers_otherwise_by_now_makes_no_edit(then, now):
    assert not shows_edit(kuberays(**then), **now)
