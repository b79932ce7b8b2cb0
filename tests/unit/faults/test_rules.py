"""The rules that no removed safeguard breaks can fail too, and the safeguards are there to be removed."""

from pkgutil import resolve_name
from unittest.mock import patch

import pytest

from e2e.faults.mirror import Event
from e2e.faults.rules import ONE_ATTEMPT, SERVED_TRAFFIC, Violation, replay
from e2e.faults.safeguards import SAFEGUARDS
from raycontroller.api import labels


def thing(kind, name, owner=None, marks=None, **fields):
    owners = [{"uid": owner}] if owner else []
    metadata = {"name": name, "uid": name, "labels": marks or {}, "ownerReferences": owners}
    return {"kind": kind, "metadata": metadata, **fields}


def cluster_with_head(name, owner):
    marks = {labels.CLUSTER: name, labels.NODE_TYPE: labels.HEAD, labels.SERVE: "true"}
    ready = {"conditions": [{"type": "Ready", "status": "True"}]}
    return thing("RayCluster", name, owner), thing("Pod", f"{name}-head", name, marks, status=ready)


def broken_rule(*objects, serving=()):
    try:
        replay([Event(*each) for each in enumerate(objects, 1)], dict.fromkeys(serving, 0))
    except Violation as violation:
        return violation.rule
    return None


def test_a_job_may_not_have_heads_in_two_clusters():
    first = thing("RayJob", "job"), *cluster_with_head("one", "job")
    assert broken_rule(*first) is None
    assert broken_rule(*first, *cluster_with_head("two", "job")) == ONE_ATTEMPT


@pytest.mark.parametrize(
    ("policy", "state", "rule"),
    [("Forbid", "Running", ONE_ATTEMPT), ("Forbid", "Complete", None), ("Allow", "Running", None)],
)
def test_a_cron_job_runs_two_jobs_only_if_it_allows_that(policy, state, rule):
    cron = thing("RayCronJob", "cron", spec={"concurrencyPolicy": policy})
    first = thing("RayJob", "one", "cron", status={"jobDeploymentStatus": state})
    assert broken_rule(cron, first, thing("RayJob", "two", "cron")) == rule


@pytest.mark.parametrize(
    ("weight", "serving", "rule"), [(10, [], SERVED_TRAFFIC), (0, [], None), (10, ["new"], None)]
)
def test_a_route_gives_weight_only_to_a_cluster_that_serves(weight, serving, rule):
    spec = {"rules": [{"backendRefs": [{"name": "new-serve-svc", "weight": weight}]}]}
    service = thing("RayService", "service"), *cluster_with_head("new", "service")
    assert broken_rule(*service, thing("HTTPRoute", "route", "service", spec=spec), serving=serving) == rule


@pytest.mark.parametrize("safeguard", SAFEGUARDS.values(), ids=SAFEGUARDS)
def test_a_safeguard_names_what_the_operator_has(safeguard):
    try:
        safeguard.remove()
        assert {
            name: resolve_name(f"raycontroller.{name}") for name in safeguard.stand_ins
        } == safeguard.stand_ins
    finally:
        patch.stopall()
