import pytest

from e2e.endurance.readings import LAPS, Reading, faults


def run(minutes=30, **by_lap):
    flat = [Reading(minutes * lap / LAPS, 250 * lap, 80, 90, 40, 700) for lap in range(1, LAPS + 1)]
    return [
        each._replace(**{name: getattr(each, name) + more(lap) for name, more in by_lap.items()})
        for lap, each in enumerate(flat)
    ]


@pytest.mark.parametrize(
    ("name", "each_lap"), [("memory", 0.3), ("tasks", 1), ("connections", 6), ("series", 2)]
)
def test_steady_growth_is_named(name, each_lap):
    (fault,) = faults(run(**{name: lambda lap: lap * each_lap}))
    assert fault.startswith(f"{name} grew")


def test_warming_up_and_one_odd_reading_are_no_growth():
    assert faults(run(memory=lambda lap: min(lap, 3) * 5, tasks=lambda lap: 50 * (lap == LAPS - 1))) == []


def test_a_short_run_allows_for_the_events_that_are_still_remembered():
    assert faults(run(minutes=6, memory=lambda lap: lap)) == []


def test_a_crashed_pass_fails_the_run():
    assert faults(run(crashes=lambda lap: 1)) == ["1 passes crashed"]
