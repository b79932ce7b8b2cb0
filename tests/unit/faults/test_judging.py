"""How the fault harness picks its points and compares states."""

import pytest

from e2e.faults.faults import FAULTS, PAUSE
from e2e.faults.mirror import Event
from e2e.faults.points import Point, Record, pack, points_of, sample
from e2e.faults.results import FAILED, HELD, Results
from e2e.faults.rules import ONE_HEAD, Violation, replay
from e2e.faults.state import describe, difference
from raycontroller.api import labels

WRITES = ["create-pods.demo-head.1", "patch-rayclusters-status.demo.1", "put-ray.serve.1"]
POINTS = list(points_of("cluster-scale", dict.fromkeys(("create", "grow"), Record({}, WRITES, {"secrets"}))))


def head(uid):
    marks = {labels.CLUSTER: "demo", labels.NODE_TYPE: labels.HEAD}
    metadata = {"name": uid, "uid": uid, "labels": marks, "ownerReferences": [{"uid": "cluster"}]}
    return {"kind": "Pod", "metadata": metadata}


def test_moments_are_judged_in_the_order_of_their_revisions_however_they_arrived():
    replay([Event(1, head("old")), Event(3, head("new")), Event(2, head("old"), is_gone=True)], {})
    with pytest.raises(Violation, match=ONE_HEAD):
        replay([Event(1, head("old")), Event(3, head("old"), is_gone=True), Event(2, head("new"))], {})


def test_states_differ_by_their_fields_and_not_by_chance():
    def state(suffix, address, image):
        return describe({f"Pod demo-head-{suffix}": {"ip": address, "image": image}})

    assert state("bcd24", "10.244.0.1", "a") == state("x9z5k", "10.244.1.7", "a")
    shown = difference(state("bcd24", "10.244.0.1", "a"), state("bcd24", "10.244.0.1", "b"))
    assert shown.splitlines()[1:] == ["-1 Pod demo-head: .image = 'a'", "+1 Pod demo-head: .image = 'b'"]


def test_a_point_is_found_again_by_its_name():
    assert [Point.parse(str(point)) for point in POINTS] == POINTS
    assert {point.plural for point in POINTS} == {"pods", "rayclusters", "secrets"}


def test_the_smallest_sample_that_can_has_every_sort_of_fault():
    assert {point.sort for point in sample(POINTS, len(FAULTS), seed=1)} == set(FAULTS)


def test_each_point_gets_one_run_and_has_its_step_to_itself():
    runs = pack(POINTS)
    assert sorted(point for run in runs for point in run) == sorted(POINTS)
    assert all(len({point.step for point in run}) == len(run) for run in runs)
    assert all(len(run) == 1 for run in runs if any(point.sort == PAUSE for point in run))


def test_resuming_skips_only_what_held(tmp_path):
    earlier = Results(tmp_path / "results.jsonl")
    earlier.add("one", "kill-after", HELD)
    earlier.add("other", "kill-after", FAILED)
    resumed = Results(tmp_path / "results.jsonl")
    assert (resumed.has("one"), resumed.has("other")) == (True, False)
