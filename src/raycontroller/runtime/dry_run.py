"""Runs a reconciler in rehearsals, and logs each write that stays due, once."""

import asyncio
import re
from collections import Counter, defaultdict, deque
from collections.abc import Mapping
from dataclasses import dataclass, field

import structlog

from raycontroller.kube.errors import Conflict, KubeError
from raycontroller.kube.objects import Key
from raycontroller.kube.rehearsal import REHEARSAL, Rehearsal, Write
from raycontroller.runtime.reconcile import Reconcile, Result, RetryError

log = structlog.get_logger(logger_name="dry-run")

MOST_PASSES = 8
"""In one rehearsal. A reconciler may store a step in one pass, and act on it only in the next."""
BRIEF_SECONDS = 0.3
"""A rehearsal sits out a timer that is no longer than this."""
REST_SECONDS = 5.0
"""Between two rehearsals. It gives the operator in charge the time to make a write itself."""
RECHECK_SECONDS = 30.0
"""The shortest timer after a rehearsal that wrote, since what it waits for is not going to come."""

_SUFFIX = re.compile(r"[a-z0-9]{5}\b")
_WORDING = {"delete": "DELETE", "fail": "fail and retry"}


@dataclass(slots=True)
class _Record:
    """What is known of a resource for which a write is due. Writes are kept as hashes, to save memory."""

    rests_until: float = 0.0
    found: deque[set[int]] = field(default_factory=lambda: deque(maxlen=2))
    """What each of the last two rehearsals found: one that ends a poller leaves the next without Ray."""
    logged: set[int] = field(default_factory=set)


class Rehearser:
    def __init__(self, kind: str, reconcile: Reconcile) -> None:
        self._kind, self._reconcile = kind, reconcile
        self._records: dict[Key, _Record] = {}

    async def reconcile(self, key: Key) -> Result:
        now, record = asyncio.get_running_loop().time, self._records.get(key) or _Record()
        if (rest := record.rests_until - now()) > 0:
            return Result(rest)

        rehearsal = Rehearsal()
        result = await self._play(key, rehearsal)
        is_confirmed = _report(f"{self._kind} {key}", _summary(rehearsal), record)
        if not any(record.found):
            self._records.pop(key, None)
            return result
        self._records[key], record.rests_until = record, now() + REST_SECONDS
        if not (rehearsal.writes and is_confirmed):
            return Result(REST_SECONDS)
        return result if result.requeue_after is None else Result(max(result.requeue_after, RECHECK_SECONDS))

    async def _play(self, key: Key, rehearsal: Rehearsal) -> Result:
        """Stands in for the watches and the queue, through which a pass brings the next."""
        outside = REHEARSAL.set(rehearsal)
        try:
            for _ in range(MOST_PASSES):
                before = len(set(rehearsal.writes))
                result = await self._reconcile(key)
                if len(set(rehearsal.writes)) == before:
                    if result.requeue_after is None or result.requeue_after > BRIEF_SECONDS:
                        break
                    await asyncio.sleep(result.requeue_after)
            return result
        except Conflict:
            return Result(REST_SECONDS)
        except (RetryError, KubeError) as error:
            # A failure is part of the forecast, and would otherwise be logged at every retry.
            rehearsal.writes.append(Write("fail", note=str(error)))
            return Result(RECHECK_SECONDS)
        finally:
            REHEARSAL.reset(outside)


def _summary(rehearsal: Rehearsal) -> Counter[Write]:
    """Joins the updates of one object, and then counts the objects that differ only in a random name."""

    def masked(text: str) -> str:
        return _SUFFIX.sub(lambda found: "*****" if found[0] in rehearsal.suffixes else found[0], text)

    fields: dict[Write, set[str]] = defaultdict(set)
    for write in rehearsal.writes:
        fields[write._replace(fields=())].update(write.fields)
    return Counter(
        write._replace(
            name=f"{write.prefix}*****" if write.prefix else masked(write.name),
            fields=tuple(sorted(changed)),
            note=masked(write.note),
        )
        for write, changed in fields.items()
    )


def _report(resource: str, writes: Mapping[Write, int], record: _Record) -> bool:
    """Logs the writes that an earlier rehearsal found too, each once. Returns whether none was new."""
    earlier, logged = set[int]().union(*record.found), set(record.logged)
    found: set[int] = set()
    record.found.append(found)
    for write, count in writes.items():
        # Each field counts by itself. Otherwise, as the operator in charge fills in a status, every
        # remainder of it would look like a new write.
        facts = {each: hash((write.verb, write.kind, write.name, each)) for each in write.fields or [""]}
        found.update(facts.values())
        due = {each: hash((fact, write.note)) for each, fact in facts.items() if fact in earlier}
        if not logged.issuperset(due.values()):
            record.logged.update(due.values())
            _log(resource, write._replace(fields=tuple(filter(None, due))), count)
    return found <= earlier


def _log(resource: str, write: Write, count: int) -> None:
    details = {"kind": write.kind, "name": write.name, "fields": write.fields, "note": write.note}
    emit = log.error if write.verb == "fail" else log.info if write.routine else log.warning
    message = f"Would {_WORDING.get(write.verb, write.verb)} {write.kind} {write.name}".strip()
    given = {key: value for key, value in details.items() if value}
    emit(message, resource=resource, verb=write.verb, **given, count=count)
