"""Runs a reconciler in rehearsals, and logs each write that it would make, once."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

import structlog

from raycontroller.kube.objects import Key
from raycontroller.kube.rehearsal import REHEARSAL, Rehearsal, Write
from raycontroller.runtime.reconcile import Reconcile, Result, RetryError

log = structlog.get_logger(logger_name="dry-run")

MOST_PASSES = 8
"""In one rehearsal. A reconciler may store a step in one pass, and act on it only in the next."""
REST_SECONDS = 2.0
"""Between two rehearsals that write. What the first started, such as a poller, may wake the second."""
RECHECK_SECONDS = 30.0
"""The shortest timer after a rehearsal that wrote, since what it waits for is not going to come."""
REMEMBERED = 100_000

_SUFFIX = re.compile(r"[a-z0-9]{5}\b")


class Seen:
    """Remembers at least the last REMEMBERED facts, and at most twice as many."""

    def __init__(self) -> None:
        self._recent: set[int] = set()
        self._older: set[int] = set()

    def has_news(self, facts: Iterable[Hashable]) -> bool:
        hashes = set(map(hash, facts))
        news = hashes - self._recent - self._older
        if len(self._recent) >= REMEMBERED:
            self._older, self._recent = self._recent, set()
        self._recent |= hashes
        return bool(news)


class Rehearser:
    def __init__(self, kind: str, reconcile: Reconcile, seen: Seen) -> None:
        self._kind, self._reconcile, self._seen = kind, reconcile, seen
        self._resting: dict[Key, asyncio.TimerHandle] = {}

    async def reconcile(self, key: Key) -> Result:
        loop = asyncio.get_running_loop()
        if rest := self._resting.get(key):
            return Result(max(rest.when() - loop.time(), 0.01))

        rehearsal, resource = Rehearsal(), f"{self._kind} {key}"
        outside = REHEARSAL.set(rehearsal)
        try:
            result = await self._play(key, rehearsal)
        except RetryError as error:
            # A failure is part of the forecast, and would otherwise be logged at every retry.
            result, cause = Result(RECHECK_SECONDS), _masked(str(error), rehearsal)
            if self._seen.has_news([(resource, cause)]):
                log.error("Would fail and retry", resource=resource, error=cause)
        finally:
            REHEARSAL.reset(outside)
            self._report(resource, rehearsal)

        if not rehearsal.writes:
            return result
        self._resting[key] = loop.call_later(REST_SECONDS, self._resting.pop, key)
        return result if result.requeue_after is None else Result(max(result.requeue_after, RECHECK_SECONDS))

    async def _play(self, key: Key, rehearsal: Rehearsal) -> Result:
        """Stands in for the watches, through which a pass's writes bring the next."""
        for _ in range(MOST_PASSES):
            before = len(set(rehearsal.writes))
            result = await self._reconcile(key)
            if len(set(rehearsal.writes)) == before:
                break
        return result

    def _report(self, resource: str, rehearsal: Rehearsal) -> None:
        fields: dict[Write, set[str]] = defaultdict(set)
        for write in rehearsal.writes:
            fields[write._replace(fields=())].update(write.fields)
        alike = Counter(
            Write(verb, kind, _masked(name, rehearsal), tuple(sorted(changed)), _masked(note, rehearsal))
            for (verb, kind, name, _, note), changed in fields.items()
        )
        for write, count in alike.items():
            # By field, or another operator's progress would make news of every subset of a status.
            identity = resource, write._replace(fields=()), count
            if self._seen.has_news((identity, field) for field in write.fields or [""]):
                _log(resource, write, count)


def _masked(text: str, rehearsal: Rehearsal) -> str:
    return _SUFFIX.sub(lambda found: "*****" if found[0] in rehearsal.suffixes else found[0], text)


def _log(resource: str, write: Write, count: int) -> None:
    details = {key: value for key, value in write._asdict().items() if value}
    emit, verb = (log.warning, "DELETE") if write.verb == "delete" else (log.info, write.verb)
    emit(f"Would {verb} {write.kind} {write.name}", resource=resource, **details, count=count)
