import pytest

from e2e.sandbox.images import CHECKOUT
from e2e.suites.verdicts import LISTED, read, regressions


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


def test_a_listed_subtest_is_no_regression_but_its_sibling_is():
    names = ["s/TestRayJob/RayJob_has_exceed_SubmitterFinishedTimeout", "s/TestRayJob/Successful_RayJob"]
    assert regressions(dict.fromkeys(names, "PASS"), dict.fromkeys(names, "FAIL")) == names[1:]


@pytest.mark.parametrize(("test", "words"), LISTED.items())
def test_the_docs_give_a_reason_for_each_listed_test(test, words):
    rows = (CHECKOUT / "docs" / "differences.md").read_text().splitlines()
    assert any(row.startswith(f"| `{test}`") and words in row for row in rows)
