"""One lifecycle in a namespace of its own, with at most one fault in each step."""

import asyncio
import traceback
from collections.abc import Mapping, Sequence
from contextlib import aclosing, closing, suppress
from functools import partial
from textwrap import indent

import yaml

from e2e.faults import rules
from e2e.faults.faults import FAULTS, PAUSE
from e2e.faults.manifests import bystanders
from e2e.faults.mirror import History, owner_of
from e2e.faults.nodes import Nodes
from e2e.faults.operators import Operators
from e2e.faults.points import Point, Record
from e2e.faults.rules import Violation
from e2e.faults.stage import BEAT, Outage, Stage
from e2e.faults.state import State, describe, difference, essence
from e2e.faults.steps import Lifecycle, Scene, Step
from e2e.faults.wire import Wire
from e2e.sandbox.processes import tail
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.insight.kinds import RAY_KINDS
from raycontroller.kube.errors import KubeError
from raycontroller.kube.resources import PODS
from tests.integration.reconcilers.raycronjob.conftest import Cron
from tests.integration.reconcilers.world import name_of

_TICK = 0.05
_QUIET = 0.3
"""Seconds for which the expected state must last. What goes wrong later is seen in the next step."""
_QUIET_IN_A_RECORDING = 1.2
"""With no state to expect. Kubernetes' controllers gather changes for a second."""
_STEP_SECONDS = 600
"""By the wall clock. The other times here are by `History.age`."""
_LOG_LINES = 120


class Run:
    def __init__(
        self,
        stage: Stage,
        lifecycle: Lifecycle,
        points: Sequence[Point] = (),
        expected: Mapping[str, Record] | None = None,
        *,
        without: str | None = None,
    ) -> None:
        """`without` names a safeguard to remove."""
        self.points, self.steps = points, _steps_for(lifecycle, points)
        self.patience = 40.0
        """Seconds of quiet after which a state is final. A Lease and a lost Serve config each take 15."""
        self.outage: Outage | None = None
        self.step, self.allowed_runs = self.steps[0], 0
        self.records: dict[str, Record] = {}
        """Of the steps that have passed."""
        self.struck: list[Point] = []
        self.world, self.history = stage.next_world(), History(self.step.name)
        self.wire = Wire(self.history)
        log = stage.plane.directory / "logs" / f"{self.world.namespace}.log"
        elects = any(point.sort == PAUSE for point in points)
        self.operators = Operators(stage.as_operator, self.wire, log, elects=elects, without=without)
        self._nodes = Nodes(self.world, self.wire, stage.mirror)
        self._stage, self._lifecycle, self._expected = stage, lifecycle, expected
        self._ticked_at = stage.beats, 0
        self._scene = Scene(self.world, self.history, self.wire, self._nodes, Cron(self.world), self._tick)

    async def play(self) -> Violation | None:
        self._stage.mirror.histories[self.world.namespace] = self.history
        try:
            with closing(self.wire):
                async with aclosing(self._nodes), aclosing(self.operators):
                    await self._play()
        except Violation as violation:
            return violation
        except Exception:
            return Violation("the harness works", traceback.format_exc())
        finally:
            del self._stage.mirror.histories[self.world.namespace]
            if self.outage:
                self.outage.awaited.discard(self)
        await self._remove_bystanders()
        return None

    def diagnosis(self, violation: Violation) -> str:
        parts = {
            f"Broken in the step {self.step.name} of {self._lifecycle.name}": str(violation),
            "What happened": "\n".join(self.wire.log[-_LOG_LINES:]),
            "The operator's log": tail(self.operators.log, _LOG_LINES // 2),
        }
        return "\n".join(f"{title}:\n{indent(text, '    ')}" for title, text in parts.items())

    async def _play(self) -> None:
        await self._stage.create_namespace(self.world)
        if self.step.applies["kind"] == RAY_CLUSTERS.kind:
            for pod in bystanders():
                await self.world.create(PODS, pod)
        async with asyncio.timeout(_STEP_SECONDS):
            await self._scene.until(lambda: not self.operators.obstacle)
        for step in self.steps:
            await self._take(step)

    async def _take(self, step: Step) -> None:
        self.step, self.history.step = step, step.name
        self.allowed_runs += step.runs
        points = [point for point in self.points if point.step == step.name]
        self.wire.begin({each.write: partial(FAULTS[each.sort], self, each.plural) for each in points})
        self.wire.note(f"STEP {step.name}")
        watched = self.operators.leader.proxy.watched
        try:
            async with asyncio.timeout(_STEP_SECONDS):
                await step.act(self._scene)
                self.history.stir()
                unsettled = await self._settle()
                if not unsettled and self.operators.wake():
                    unsettled = await self._settle()
        except TimeoutError:
            unsettled = Violation(rules.SETTLES, f"It is still busy after {_STEP_SECONDS} s")
        finally:
            self.struck += points if self.wire.has_struck else []

        # A broken rule says more than the state that it leads to.
        rules.replay(self.history.events, self._nodes.serving_since, self._stage.mirror.gaps)
        if len(runs := self._nodes.runs) > self.allowed_runs:
            raise Violation(rules.ALLOWED_RUNS, f"{self.allowed_runs} may run, and Ray started {runs}")
        if unsettled:
            raise unsettled
        state = self._expected[step.name].state if self._expected else self._state()
        self.records[step.name] = Record(state, self.wire.writes, self.wire.changed & watched)

    async def _settle(self) -> Violation | None:
        quiet, judged = _QUIET if self._expected else _QUIET_IN_A_RECORDING, None
        while True:
            await self._tick()
            if self.wire.is_writing or self.wire.is_holding or self.history.quiet_for < quiet:
                continue
            if self.history.quiet_for > self.patience:
                return self._verdict()
            # Judging is costly, and gives the same until something happens.
            if judged != (moment := (self.history.stirred_at, self.operators.obstacle)):
                judged = moment
                if self._has_arrived() and self._verdict() is None:
                    return None

    async def _tick(self) -> None:
        """Waits for the next beat or change. All runs share one thread, and have no time for idle rounds."""
        before = self._ticked_at
        while self._ticked_at == before:
            await asyncio.sleep(_TICK)
            self._ticked_at = self._stage.beats, len(self.history.events)
        if self._stage.beats != before[0] and not self.operators.is_busy:
            self.history.age += BEAT
        self.wire.tend()
        await self.operators.tend()
        if not self._stage.is_down:
            await self._nodes.tend()

    def _has_arrived(self) -> bool:
        is_calm = not self.operators.obstacle and self.history.is_collected
        return is_calm and bool(self.step.goal(self.history))

    def _verdict(self) -> Violation | None:
        if self._expected and (state := self._state()) != (expected := self._expected[self.step.name].state):
            return Violation(rules.SAME_STATE, difference(expected, state))
        if self._has_arrived():
            return None
        left = {
            f"{each['kind']} {name_of(each)}": each.get("status") if each["kind"] in RAY_KINDS else "exists"
            for each in self.history.objects.values()
        }
        why = self.operators.obstacle or "the step's goal is not reached"
        return Violation(rules.SETTLES, f"All is quiet, but {why}:\n{yaml.safe_dump(left)}")

    def _state(self) -> State:
        """With the step that made each object, so that a needless replacement shows."""
        state = describe({"Redis": {"erased": self._nodes.has_erased_redis}})
        for uid, each in self.history.objects.items():
            fields = self._lifecycle.blur(essence(each)) | {"createdIn": self.history.created_in[uid]}
            state.update(describe({f"{each['kind']} {name_of(each)}": fields}))
        for ray in self._nodes.rays.values():
            jobs = sorted([job["status"], job["entrypoint"]] for job in ray.jobs.known.values())
            state.update(describe({f"Ray of {ray.cluster}": {"serve": ray.serve.config, "jobs": jobs}}))
        return state

    async def _remove_bystanders(self) -> None:
        """The namespace stays, since emptying one takes more requests than the run made."""
        for pod in self.history.of(PODS):
            if not owner_of(pod):
                with suppress(KubeError):  # The API server may be restarting.
                    await self.world.delete(PODS, name_of(pod))


def _steps_for(lifecycle: Lifecycle, points: Sequence[Point]) -> list[Step]:
    """After the last fault, only the deletion is of interest."""
    *body, deletion = steps = lifecycle.steps
    faulted = [index for index, step in enumerate(steps) if any(step.name == each.step for each in points)]
    return [*body[: max(faulted, default=len(body)) + 1], deletion]
