"""Which trials a benchmark consists of, in the order in which they run."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from e2e.bench import contenders, real_ray
from e2e.bench.contenders import CEILING, DEFAULT, OURS, TUNED
from e2e.bench.simulated.trial import Trial
from e2e.bench.simulated.workloads import WORKLOADS

REAL_RAY = "ray"
COMPARISON = "full size"
TENFOLD = "10,000 clusters"
GROWTH = {
    "a tenth": {"scale": 0.1},
    "odd shape, a tenth": {"shape": "odd", "scale": 0.1},
    "odd shape, full size": {"shape": "odd"},
}
GROWTH_PAIRS = {
    "Plain shape": ("a tenth", COMPARISON),
    "Odd shape": ("odd shape, a tenth", "odd shape, full size"),
}
PARTS = (*WORKLOADS, REAL_RAY, "growth", "tenfold")

_CEILING_UNTIL = {"fleet": "fleet requests", "scaling": "up and down"}
"""The workloads that the ceiling runs, each with the figure after which it stops."""


@dataclass(frozen=True)
class Step:
    part: str
    series: str
    run: int
    trial: Trial

    @property
    def identity(self) -> dict[str, object]:
        trial = self.trial
        return {
            "series": self.series,
            "workload": trial.workload,
            "contender": trial.contender,
            "run": self.run,
        }

    def measure(self, peer: Path | None) -> dict[str, float]:
        if self.part == REAL_RAY:
            return real_ray.measure(contenders.command(self.trial.contender, peer))
        return self.trial.run(peer)


def steps(runs: int, *, with_peer: bool) -> Iterator[Step]:
    operators = (OURS, DEFAULT, TUNED) if with_peer else (OURS,)
    for run in range(1, runs + 1):
        for workload in (*WORKLOADS, REAL_RAY):
            for contender in operators:
                yield Step(workload, COMPARISON, run, Trial(workload, contender))
            if last := _CEILING_UNTIL.get(workload):
                yield Step(workload, COMPARISON, run, Trial(workload, CEILING, last_figure=last))
    for series, variation in GROWTH.items():
        for workload in ("fleet", "scaling", "jobs", "services"):
            last = "restart" if workload == "fleet" else None
            yield Step(
                "growth", series, 1, Trial(workload, OURS, settled_seconds=20, last_figure=last, **variation)
            )
    yield Step("tenfold", TENFOLD, 1, Trial("fleet", OURS, scale=10, last_figure="fleet requests"))
