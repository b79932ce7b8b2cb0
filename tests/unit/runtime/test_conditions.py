from datetime import UTC, datetime

from raycontroller.runtime.conditions import Condition, find_condition, render_conditions, transition_time

EARLIER, LATER = datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 1, 2, tzinfo=UTC)


def stored(condition, previous=None, now=EARLIER):
    return {"conditions": render_conditions([condition], previous or {}, 1, now)}


def test_the_transition_time_moves_only_when_the_condition_flips():
    before = stored(Condition("Ready", False, "One"))
    assert transition_time(stored(Condition("Ready", False, "Other"), before, LATER), "Ready") == EARLIER
    assert transition_time(stored(Condition("Ready", None, "One"), before, LATER), "Ready") == LATER


def test_a_reason_and_message_from_elsewhere_are_made_to_fit_the_schema():
    found = find_condition(stored(Condition("Ready", False, "OutOfnvidia.com/gpu", "x" * 50_000)), "Ready")
    assert (found.reason, len(found.message)) == ("OutOfnvidiacomgpu", 2048)
