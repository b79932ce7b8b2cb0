from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from raycontroller.api.raycronjob import schedule as module
from raycontroller.api.raycronjob.schedule import BadSchedule, parse_schedule

at = datetime.fromisoformat
THURSDAY = "2026-01-01T00:00Z"


def ticks(text, count, since=THURSDAY, zone="UTC"):
    schedule, moment, found = parse_schedule(text, ZoneInfo(zone)), at(since), []
    while len(found) < count and (moment := schedule.next_tick(moment, moment)):
        found.append(moment)
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5,10-12/2 3 * * *", ["01-01T03:05", "01-01T03:10", "01-01T03:12", "01-02T03:05"]),
        ("50/5 ? * * ?", ["01-01T00:50", "01-01T00:55", "01-01T01:50"]),
        ("0 0 1 Feb-APR/2 *", ["02-01T00:00", "04-01T00:00"]),
        (" 0\t0  * * mon, \n", ["01-05T00:00", "01-12T00:00"]),
        # A step ends at Saturday, and does not run on into a Sunday numbered 7.
        ("0 0 * * fri/2", ["01-02T00:00", "01-09T00:00"]),
        ("@hourly", ["01-01T01:00"]),
        ("@daily", ["01-02T00:00"]),
        ("@weekly", ["01-04T00:00"]),
        ("@monthly", ["02-01T00:00"]),
        ("@every 1h30m", ["01-01T01:30", "01-01T03:00"]),
        ("@every 90.9s", ["01-01T00:01:30", "01-01T00:03"]),
        ("@every 0", ["01-01T00:00:01"]),
    ],
)
def test_a_schedule_ticks_as_on_a_kubernetes_cronjob(text, expected):
    assert ticks(text, len(expected)) == [at(f"2026-{each}Z") for each in expected]


@pytest.mark.parametrize(
    ("day", "weekday", "expected"),
    [
        ("3", "mon", [3, 5, 12]),
        ("*/10", "mon", [5, 11, 12]),
        ("3", "*/5", [2, 3, 4]),
        ("1-31", "mon", [2, 3, 4]),
        ("*/1", "mon", [5, 12, 19]),
        ("3,?", "mon", [5, 12, 19]),
    ],
)
def test_either_day_field_may_match_unless_one_is_a_star(day, weekday, expected):
    assert [tick.day for tick in ticks(f"0 0 {day} * {weekday}", 3)] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "five fields"),
        ("0 0 0 * * *", "five fields"),
        ("@reboot", "five fields"),
        ("CRON_TZ=UTC 0 0 * * *", "spec.timeZone"),
        ("60 * * * *", "'60' is not a valid minute"),
        ("*/0 * * * *", "minute"),
        ("٣ * * * *", "minute"),
        (", * * * *", "minute"),
        ("0 5-2 * * *", "hour"),
        ("0 0 0 * *", "day of month"),
        ("0 0 L * *", "day of month"),
        ("0 0 * mon *", "month"),
        ("0 0 * * 7", "weekday; use values from 0 to 6"),
        ("0 0 * * *,1#2", "weekday"),
        ("@every 5", "duration"),
        ("@every 5mm", "no unit"),
        ("@every 9999999999h", "too long"),
        ("1," * 1000 + "1 * * * *", "too long"),
    ],
)
def test_a_bad_schedule_is_refused_with_its_cause(text, cause):
    with pytest.raises(BadSchedule, match=cause):
        parse_schedule(text, UTC)


@pytest.mark.parametrize("text", ["0 0 30 2 *", "0 0 31 apr,jun ?"])
def test_a_date_that_never_occurs_never_ticks(text):
    assert ticks(text, 1) == []
    assert parse_schedule(text, UTC).last_tick(at("2000-01-01T00:00Z"), at(THURSDAY)) is None


def test_a_rare_date_is_found():
    assert ticks("0 0 29 2 *", 1, "2096-03-01T00:00Z") == [at("2104-02-29T00:00Z")]
    assert ticks("0 0 30 2 mon", 1) == [at("2026-02-02T00:00Z")]


def test_a_time_that_the_clocks_skip_has_no_tick():
    found = ticks("30 2 * * *", 2, "2026-03-07T00:00Z", "America/New_York")
    assert found == [at("2026-03-07T02:30-05:00"), at("2026-03-09T02:30-04:00")]


def test_a_time_that_the_clocks_repeat_ticks_twice():
    found = ticks("30 1 * * *", 3, "2026-11-01T00:00Z", "America/New_York")
    assert found == [at("2026-11-01T01:30-04:00"), at("2026-11-01T01:30-05:00"), at("2026-11-02T01:30-05:00")]


@pytest.mark.parametrize(
    ("zone", "days"),
    [
        ("Europe/Berlin", ["2026-03-29", "2026-10-25"]),
        ("America/Havana", ["2026-03-08", "2026-11-01"]),  # Just after midnight.
        ("America/Santiago", ["2026-04-05", "2026-09-06"]),  # Back into the day before.
        ("Australia/Lord_Howe", ["2026-04-05", "2026-10-04"]),  # By half an hour.
    ],
)
@pytest.mark.parametrize("hours", [[0], [1], [2], [23], range(24)])
def test_ticks_around_a_change_are_the_moments_when_the_clocks_match(zone, days, hours):
    zone, minutes = ZoneInfo(zone), (0, 15, 45)
    schedule = parse_schedule(f"0,15,45 {','.join(map(str, hours))} * * *", zone)
    for day in days:
        since = at(f"{day}T00:00Z") - timedelta(days=1)
        moments = [since + timedelta(minutes=15 * step) for step in range(1, 4 * 48)]
        clocks = ((moment, moment.astimezone(zone)) for moment in moments)
        matching = [moment for moment, clock in clocks if clock.hour in hours and clock.minute in minutes]
        for before, tick in zip([since, *matching], matching, strict=False):
            assert schedule.next_tick(since, before) == tick
            assert schedule.last_tick(since, tick) == tick


def test_the_last_of_years_of_ticks_is_found_in_a_few_steps(monkeypatch):
    steps, step = [], module.CronSim.__next__
    monkeypatch.setattr(module.CronSim, "__next__", lambda sim: steps.append(sim) or step(sim))
    schedule = parse_schedule("* * * * *", ZoneInfo("Europe/Berlin"))
    assert schedule.last_tick(at("2006-01-01T00:00Z"), at("2026-01-01T00:00:59.9Z")) == at(THURSDAY)
    assert 0 < len(steps) < 200


def test_an_interval_keeps_its_phase_through_missed_ticks():
    schedule, since = parse_schedule("@every 1h", UTC), at("2020-01-01T00:07:03Z")
    assert schedule.last_tick(since, at(THURSDAY)) == at("2025-12-31T23:07:03Z")
    assert schedule.next_tick(since, at(THURSDAY)) == at("2026-01-01T00:07:03Z")


@pytest.mark.parametrize("text", ["@hourly", "@every 1h"])
def test_a_clock_that_was_set_back_repeats_no_tick(text):
    schedule, since, now = parse_schedule(text, UTC), at("2026-01-01T05:00Z"), at(THURSDAY)
    assert schedule.last_tick(since, now) is None
    assert schedule.next_tick(since, now) == at("2026-01-01T06:00Z")
