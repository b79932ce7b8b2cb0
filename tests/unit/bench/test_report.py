import pytest

from e2e.bench.contenders import CEILING, DEFAULT, OURS, TUNED
from e2e.bench.plan import COMPARISON, steps
from e2e.bench.report import Report
from e2e.bench.simulated.shapes import SHAPES
from e2e.bench.simulated.workloads import longest_gap


def row(samples):
    records = [
        {"series": COMPARISON, "contender": contender, "run": run, "figures": {"fleet ready": value}}
        for contender, values in samples.items()
        for run, value in enumerate(values)
    ]
    return Report(records).markdown().splitlines()[2].strip("| ").split(" | ")[1:]


def test_the_median_counts_and_a_miss_is_called_one():
    cells = row({OURS: [1, 10, 99], DEFAULT: [9, 49, 99], TUNED: [2, 20, 198]})
    assert cells == ["10", "49 (4.9x)", "20 (2x)", "**missed: 5x default**; 2x tuned or 0.85x ceiling", "3"]


def test_a_peer_is_compared_only_with_our_run_of_the_same_round():
    ours, theirs, _, runs = row({OURS: [10, 20, 20], DEFAULT: [50]})
    assert (ours, theirs, runs) == ("20", "50 (5x)", "3, 1")


@pytest.mark.parametrize(("ceiling", "is_missed"), [(8.5, False), (8.4, True)])
def test_the_ceiling_stands_in_for_a_tuned_peer_that_is_not_beaten(ceiling, is_missed):
    assert ("missed" in row({OURS: [10], DEFAULT: [50], TUNED: [19], CEILING: [ceiling]})[-2]) == is_missed


def test_without_a_peer_only_the_ceiling_is_run_and_judged():
    assert {step.trial.contender for step in steps(1, with_peer=False)} == {OURS, CEILING}
    assert row({OURS: [10], CEILING: [9]})[-2] == "not judged: 5x default; 2x tuned or 0.85x ceiling"


@pytest.mark.parametrize(("full", "cell"), [(20, "2 to 20 (10x)"), (21, "**2 to 21 (10.5x)**")])
def test_growth_beyond_that_of_the_work_is_marked(full, cell):
    sizes = {"a tenth": 2, COMPARISON: full}
    records = [
        {"series": each, "contender": OURS, "run": 1, "figures": {"fleet ready": sizes[each]}}
        for each in sizes
    ]
    assert f"| {cell} |" in Report(records).markdown()


@pytest.mark.parametrize(("renewals", "gap"), [([0, 15, 19], 15), ([0, 2, 4], 16), ([], 19)])
def test_a_lease_that_is_no_longer_renewed_or_never_was_has_a_long_gap(renewals, gap):
    assert longest_gap(renewals, began=1, now=20) == gap


@pytest.mark.parametrize("shape", SHAPES.values())
@pytest.mark.parametrize("workers", [0, 3, 9, 5000])
def test_every_shape_asks_for_the_same_number_of_pods(shape, workers):
    assert sum(group["replicas"] * group["numOfHosts"] for group in shape.worker_groups(workers)) == workers
