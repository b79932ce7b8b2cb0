"""The edits of a RayService that KubeRay had ignored."""

from dataclasses import replace

import pytest

from raycontroller.api import labels
from raycontroller.reconcilers.rayservice.adoption import adoption_stamps
from raycontroller.reconcilers.rayservice.faults import stalls
from raycontroller.reconcilers.rayservice.rollout import Step
from raycontroller.reconcilers.rayservice.status import Report
from raycontroller.runtime.conditions import find_condition
from raycontroller.runtime.failures import Failure
from tests.specs import worker_group
from tests.unit.reconcilers.rayservice.scene import OLD, blueprint, member, observed, resource


def service(generation=2, *, autoscaled=False, **group):
    workers = [worker_group(**{"replicas": 3, "maxReplicas": 5, **group})]
    cluster = {"workers": workers, "enableInTreeAutoscaling": autoscaled}
    return replace(resource(cluster=cluster, generation=generation), status={"observedGeneration": 2})


def adopted(now, *, autoscaled=False):
    started = service(autoscaled=autoscaled)
    theirs = member(started, OLD, annotations={labels.OPERATOR_VERSION: "v1.7.0"})
    return member(started, OLD, annotations=adoption_stamps(blueprint(now), observed(now, theirs), theirs))


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        ({"maxReplicas": 1}, "maxReplicas of group workers from 5 to 1"),
        ({"replicas": 1}, "replicas of group workers from 3 to 1"),
        ({"pod": {"tolerations": [{"key": "spot"}]}}, "tolerations of group workers"),
    ],
)
def test_an_ignored_edit_is_named_and_waits_for_the_next(edit, named):
    now = service(**edit)
    active = adopted(now)
    [cause] = stalls(blueprint(now), observed(now, active))
    assert (cause.reason, cause.message.endswith(f": {named}")) == ("EditsHeld", True)
    assert not blueprint(now).edits_in_place(active.resource)
    assert blueprint(service(3, **edit)).edits_in_place(active.resource)


def test_a_hold_does_not_hide_a_fault():
    now = service(maxReplicas=1)
    seen, failures = observed(now, adopted(now)), [Failure("FailedToCreateService", "Create", "refused")]
    stalled = find_condition(Report(seen, blueprint(now), Step(seen.roles), failures).status(), "Stalled")
    assert (stalled.reason, "maxReplicas" in stalled.message) == ("FailedToCreateService", True)


def test_an_edit_that_kuberay_never_saw_is_applied():
    now = service(3, maxReplicas=1)
    active = adopted(now)
    assert blueprint(now).edits_in_place(active.resource)
    assert list(stalls(blueprint(now), observed(now, active))) == []


def test_an_autoscaled_count_is_no_edit_and_is_not_reset():
    now = service(autoscaled=True, replicas=0)
    active = adopted(now, autoscaled=True)
    assert not blueprint(now).holds_edits(active.resource)
    assert not blueprint(now).edits_in_place(active.resource)
