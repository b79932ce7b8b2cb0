import pytest

from e2e.suites.verdicts import read, regressions


@pytest.mark.parametrize(
    ("output", "verdicts"),
    [
        ("--- PASS: TestA (1.0s)", {"s/TestA": "PASS"}),
        ("--- SKIP: TestA (0.0s)", {"s/TestA": "SKIP"}),
        ("panic: test timed out", {"s/TestA": "FAIL"}),
        (
            "--- FAIL: TestA (2s)\n    --- PASS: TestA/x (1s)\n    --- FAIL: TestA/y (1s)",
            {"s/TestA/x": "PASS", "s/TestA/y": "FAIL"},
        ),
        ("--- FAIL: TestA (2s)\n    --- PASS: TestA/x (1s)", {"s/TestA/x": "PASS", "s/TestA": "FAIL"}),
    ],
)
def test_subtests_count_in_place_of_their_test_and_no_failure_is_lost(output, verdicts):
    assert read("s", "TestA", output) == verdicts


def test_whatever_passes_only_with_the_peer_is_a_regression():
    peer = {"both": "PASS", "fails": "PASS", "skipped": "PASS", "missing": "PASS", "neither": "FAIL"}
    ours = {"both": "PASS", "fails": "FAIL", "skipped": "SKIP", "neither": "FAIL"}
    assert regressions(peer, ours) == ["fails", "skipped", "missing"]
