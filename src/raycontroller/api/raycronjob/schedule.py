"""Schedules in the dialect of a Kubernetes CronJob, and the moments at which they tick."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

import durationpy
from cronsim import CronSim, CronSimError

MAX_LENGTH = 1000
_SECOND = timedelta(seconds=1)
_MAX_INTERVAL = timedelta(days=290 * 365)

_SHORTHANDS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_FIELDS = (("minute", 0, 59), ("hour", 0, 23), ("day of month", 1, 31), ("month", 1, 12), ("weekday", 0, 6))
# This leaves out cronsim's `L` and `#`, which Kubernetes does not have.
_VALUE = "[0-9]+|[A-Za-z]{3}"
_TERM = re.compile(rf"(?:[*?]|(?P<first>{_VALUE})(?:-(?P<last>{_VALUE}))?)(?:/(?P<step>[0-9]+))?")


class BadSchedule(ValueError):
    pass


@dataclass(frozen=True, slots=True)
class Interval:
    """Ticks at a fixed distance from the tick before."""

    length: timedelta

    def next_tick(self, since: datetime, now: datetime) -> datetime:
        return (self.last_tick(since, now) or since) + self.length

    def last_tick(self, since: datetime, now: datetime) -> datetime | None:
        count = (now - since) // self.length
        return since + count * self.length if count > 0 else None


@dataclass(frozen=True, slots=True)
class Calendar:
    """Ticks whenever the zone's clocks show a matching time: never in a gap, and twice in a repeat."""

    expression: str
    """In cronsim's dialect."""
    zone: tzinfo

    def next_tick(self, since: datetime, now: datetime) -> datetime | None:
        """The first that is after both moments. None if the date does not exist."""
        moment = max(since, now)
        local = moment.astimezone(self.zone)
        # While the clocks repeat a stretch, an earlier reading can still lie ahead.
        repeat = timedelta(seconds=local.replace(fold=1).timestamp() - local.replace(fold=0).timestamp())
        reading = local.replace(tzinfo=None)
        firsts = (
            next((tick for tick in self._ticks_from(start) if tick > moment), None)
            for start in {reading, reading - repeat}
        )
        return min(filter(None, firsts), default=None)

    def last_tick(self, since: datetime, now: datetime) -> datetime | None:
        """The latest after `since`, up to `now`. It takes some thirty steps, however many were missed."""

        def is_past_the_last(seconds: int) -> bool:
            tick = self.next_tick(since, since + seconds * _SECOND)
            return tick is None or tick > now

        if is_past_the_last(0):
            return None
        return since + bisect_left(range((now - since) // _SECOND), True, key=is_past_the_last) * _SECOND

    def _ticks_from(self, start: datetime) -> Iterator[datetime]:
        # Given a zone, cronsim would move skipped times and drop repeated ones, as Debian's cron does.
        try:
            readings = CronSim(self.expression, start)
        except CronSimError:  # Each field is valid, so it is a day that none of the months has.
            return
        for reading in readings:
            for fold in (0, 1):
                tick = reading.replace(tzinfo=self.zone, fold=fold).astimezone(UTC)
                if tick.astimezone(self.zone).replace(tzinfo=None) == reading:
                    yield tick


type Schedule = Calendar | Interval


def parse_schedule(text: str, zone: tzinfo) -> Schedule:
    """Raises BadSchedule."""
    if len(text) > MAX_LENGTH:
        raise BadSchedule(f"is too long; use at most {MAX_LENGTH} characters")
    if "TZ" in text:
        raise BadSchedule("cannot hold a time zone; put that in spec.timeZone")
    match _SHORTHANDS.get(text.strip(), text).split():
        case ["@every", duration]:
            return _interval(duration)
        case [_, _, _, _, _] as fields:
            return Calendar(" ".join(map(_field, fields, range(5), strict=True)), zone)
    raise BadSchedule(
        "must be five fields (minute, hour, day of month, month, weekday), "
        f"{', '.join(_SHORTHANDS)}, or @every with a duration"
    )


def _interval(text: str) -> Interval:
    # To durationpy, this typo is months.
    if "mm" in text:
        raise BadSchedule("mm is no unit of a duration; use m for minutes")
    try:
        length = durationpy.from_str(text)
    except durationpy.DurationError:
        raise BadSchedule("@every needs a duration such as 90m or 1h30m") from None
    if length > _MAX_INTERVAL:
        raise BadSchedule("the duration is too long; use at most 290 years")
    return Interval(max(length // _SECOND, 1) * _SECOND)


def _field(text: str, position: int) -> str:
    """One field in cronsim's dialect, with the end of every range spelled out.

    `*/2` becomes a range too. A day field that starts with `*` tells cronsim that both day fields must
    match, while for Kubernetes only a plain `*` does.
    """
    name, low, high = _FIELDS[position]
    error = BadSchedule(
        f"{text!r} is not a valid {name}; use values from {low} to {high}, "
        "rising ranges, lists and steps, or *"
    )
    terms = []
    for term in filter(None, text.split(",")):
        if not (parts := _TERM.fullmatch(term)):
            raise error
        first, last, step = parts.groups()
        if any(value and value.isdigit() and int(value) > high for value in (first, last)):
            raise error
        if first is None:
            terms.append("*" if int(step or 1) == 1 else f"{low}-{high}/{step}")
        else:
            terms.append(f"{first}-{last or high}/{step}" if step else term)
    alone = ["*"] * 5
    alone[position] = ",".join(terms)
    try:
        CronSim(" ".join(alone), datetime.min)
    except CronSimError:
        raise error from None
    return "*" if "*" in terms else alone[position]
