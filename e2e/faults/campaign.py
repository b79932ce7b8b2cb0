"""Records lifecycles without faults, tries the points that this gives, and proves that it can fail."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pydantic import TypeAdapter

from e2e.faults import rules
from e2e.faults.faults import RESTART
from e2e.faults.lifecycles import LIFECYCLES
from e2e.faults.points import Point, Record, pack, points_of
from e2e.faults.results import FAILED, HELD, MISSED, Results
from e2e.faults.run import Run
from e2e.faults.safeguards import SAFEGUARDS
from e2e.faults.sequences import sequence
from e2e.faults.stage import Outage, Stage
from e2e.faults.state import difference
from e2e.sandbox.cache import progress
from raycontroller.runtime.background import running
from raycontroller.runtime.tasks import together

EDITS = "edits"
"""Starts the name of a random sequence, as in `edits/roll/7`."""

_RECORDS = TypeAdapter(dict[str, Record])
_ROUNDS = 3
"""How many status writes a step takes depends on timing, so a run may not come to the last of them."""
_MOST_FAILURES = 50
"""Each waits out its patience, and by then they have one cause."""
_PATIENCE_IN_A_PROOF = 5
_PATIENCE_AFTER_AN_OUTAGE = 120
"""The operator's watches, and the garbage collector's, back off for up to a minute."""


class Campaign:
    def __init__(self, stage: Stage, results: Results, at_once: int) -> None:
        self._stage, self._results, self._at_once = stage, results, at_once
        self._slots = asyncio.Semaphore(at_once)
        self._recordings: dict[str, dict[str, Record]] = {}

    @property
    def points(self) -> list[Point]:
        """Lifecycles that begin alike have the same points at first, and those count once."""
        found, beginnings = [], []
        for name in filter(self._recordings.__contains__, LIFECYCLES):
            first = LIFECYCLES[name].body[0]
            repeated = first.name if first.applies in beginnings else None
            beginnings.append(first.applies)
            found += [point for point in points_of(name, self._recordings[name]) if point.step != repeated]
        return found

    async def record(self, name: str) -> None:
        """Twice, since only what two runs agree on can be expected of a third."""
        title = f"recording/{name}"
        if self._results.has(title):
            self._recordings[name] = _RECORDS.validate_python(self._results.findings[title])
            return
        runs = [Run(self._stage, LIFECYCLES[name]) for _ in range(2)]
        violations = await asyncio.gather(*map(self._play, runs))
        problems = [run.diagnosis(each) for run, each in zip(runs, violations, strict=True) if each]
        first, second = (run.records for run in runs)
        problems = problems or [
            f"Two runs differ after the step {step}. {difference(record.state, second[step].state)}"
            for step, record in first.items()
            if record.state != second[step].state
        ]
        if problems:
            self._results.add(title, "no fault", FAILED, problems[0])
            return
        records = self._recordings[name] = {step: _shared(first[step], second[step]) for step in first}
        self._results.add(title, "no fault", HELD, finding=_RECORDS.dump_python(records, mode="json"))

    async def try_points(self, points: Iterable[Point]) -> None:
        points = [point for point in points if point.lifecycle in self._recordings]
        for _ in range(_ROUNDS):
            if not (runs := pack(self._untried(points))):
                return
            progress(f"Trying {sum(map(len, runs))} fault points in {len(runs)} runs")
            await together(
                (self._try(each) for each in runs if each[0].sort != RESTART), at_once=self._at_once
            )
            restarts = [each for each in runs if each[0].sort == RESTART]
            for start in range(0, len(restarts), self._at_once):
                await self._try_through_outage(restarts[start : start + self._at_once])
        for point in self._untried(points):
            self._results.add(str(point), point.sort, MISSED)

    async def try_sequence(self, name: str) -> None:
        if self._results.has(name):
            return
        direct, wandering = sequence(*name.split("/")[1:])
        run = Run(self._stage, direct)
        if not (violation := await self._play(run)):
            run = Run(self._stage, wandering, expected=run.records)
            violation = await self._play(run)
        diagnosis = f"{run.diagnosis(violation)}\nTo repeat it: --point {name}" if violation else ""
        self._results.add(name, "random edits", FAILED if violation else HELD, diagnosis)

    async def prove(self, name: str) -> None:
        """It holds if, without that safeguard, the very rule that it guards is broken."""
        if self._results.has(f"without {name}"):
            return
        safeguard = SAFEGUARDS[name]
        whole = LIFECYCLES[safeguard.lifecycle]
        end = [step.name for step in whole.body].index(safeguard.step) + 1
        lifecycle, expected = replace(whole, body=whole.body[:end]), None
        if safeguard.rule == rules.SAME_STATE:
            run = Run(self._stage, lifecycle)
            if violation := await self._play(run):
                self._results.add(f"without {name}", "removed safeguard", FAILED, run.diagnosis(violation))
                return
            expected = run.records
        points = [Point(whole.name, safeguard.step, *safeguard.fault)] if safeguard.fault else []
        run = Run(self._stage, lifecycle, points, expected, without=name)
        if safeguard.rule != rules.ONE_WRITER:  # That one waits out a Lease.
            run.patience = _PATIENCE_IN_A_PROOF
        violation = await self._play(run) or rules.Violation("no rule", "The run passed")
        is_caught = violation.rule == safeguard.rule
        diagnosis = f"It should have broken the rule: {safeguard.rule}\n{run.diagnosis(violation)}"
        self._results.add(f"without {name}", "removed safeguard", HELD if is_caught else FAILED, diagnosis)
        if is_caught:
            progress(f"Caught, without {name}: {violation.rule}")

    def _untried(self, points: Iterable[Point]) -> list[Point]:
        if self._has_seen_enough:
            return []
        return [point for point in points if not self._results.has(str(point))]

    @property
    def _has_seen_enough(self) -> bool:
        return self._results.count(FAILED) >= _MOST_FAILURES

    async def _play(self, run: Run) -> rules.Violation | None:
        async with self._slots:
            return await run.play()

    def _run_for(self, points: Sequence[Point]) -> Run:
        name = points[0].lifecycle
        return Run(self._stage, LIFECYCLES[name], points, self._recordings[name])

    async def _try(self, points: Sequence[Point]) -> None:
        if not self._has_seen_enough:
            await self._judge(self._run_for(points))

    async def _try_through_outage(self, batch: Sequence[Sequence[Point]]) -> None:
        """Nothing else may run meanwhile."""
        outage, runs = Outage(self._stage), [self._run_for(points) for points in batch]
        outage.awaited.update(runs)
        for run in runs:
            run.outage, run.patience = outage, _PATIENCE_AFTER_AN_OUTAGE
        # A server that does not come back ends the campaign, since the runs would be blamed for it.
        async with running(outage.run()) as (restart,):
            await together(map(self._judge, runs))
            await restart

    async def _judge(self, run: Run) -> None:
        """A failure is put down to the last fault before it. Points after it are left for another run."""
        violation = await self._play(run)
        blamed = (run.struck[-1] if run.struck else run.points[0]) if violation else None
        for point in run.struck:
            if point != blamed:
                self._results.add(str(point), point.sort, HELD)
        if blamed:
            again = " ".join(f"--point {point}" for point in run.struck or [blamed])
            note = "" if run.struck else "No fault had struck yet.\n"
            diagnosis = f"{note}{run.diagnosis(violation)}\nTo repeat it: {again}"
            self._results.add(str(blamed), blamed.sort, FAILED, diagnosis)


def _shared(one: Record, other: Record) -> Record:
    return Record(
        one.state, [each for each in one.writes if each in other.writes], one.changed & other.changed
    )
