"""The figures that the comparison shows, and what each must reach."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import median

from e2e.bench.contenders import CEILING, DEFAULT, OURS, TUNED

_SHORT = {DEFAULT: "default", TUNED: "tuned", CEILING: "ceiling"}


@dataclass(frozen=True)
class Samples:
    """One figure, by contender and round. Less is always better."""

    values: Mapping[str, Mapping[int, float]]

    def median(self, contender: str) -> float | None:
        return median(rounds.values()) if (rounds := self.values.get(contender)) else None

    def ratio(self, contender: str) -> float | None:
        """Theirs to ours, taken within each round, since a machine's speed drifts between rounds."""
        ours, theirs = self.values.get(OURS, {}), self.values.get(contender, {})
        ratios = [theirs[run] / ours[run] for run in theirs if ours.get(run, 0) > 0]
        return median(ratios) if ratios else None


@dataclass(frozen=True)
class Ratio:
    """That contender's figure is at least `least` times ours."""

    contender: str
    least: float

    def __str__(self) -> str:
        return f"{self.least:g}x {_SHORT[self.contender]}"

    def is_met(self, samples: Samples) -> bool | None:
        ratio = samples.ratio(self.contender)
        return None if ratio is None else ratio >= self.least


@dataclass(frozen=True)
class AtMost:
    most: float

    def __str__(self) -> str:
        return f"at most {self.most:g}" if self.most else "none"

    def is_met(self, samples: Samples) -> bool:
        return samples.median(OURS) <= self.most


@dataclass(frozen=True)
class Either:
    first: Ratio
    second: Ratio

    def __str__(self) -> str:
        return f"{self.first} or {self.second}"

    def is_met(self, samples: Samples) -> bool | None:
        verdicts = {self.first.is_met(samples), self.second.is_met(samples)}
        return True if True in verdicts else None if None in verdicts else False


@dataclass(frozen=True)
class Row:
    figure: str
    title: str
    goals: tuple[Ratio | AtMost | Either, ...] = ()
    grows: bool = False
    """Whether it follows the size of the workload, so that it belongs in the table of growth."""


_FLEET_SPEED = Ratio(DEFAULT, 5), Either(Ratio(TUNED, 2), Ratio(CEILING, 0.85))
_HALF = Ratio(DEFAULT, 2), Ratio(TUNED, 2)
_TWICE = (Ratio(DEFAULT, 2),)
_NONE = (AtMost(0),)
_NOISE = (AtMost(1),)

ROWS = (
    Row("fleet ready", "1,000 clusters of 4 Pods ready, s", _FLEET_SPEED, grows=True),
    Row("fleet CPU", "CPU time for those clusters, s", _HALF, grows=True),
    Row("fleet requests", "API requests for those clusters", (Ratio(CEILING, 0.75),), grows=True),
    Row("up and down", "0 to 5,000 workers and back, s", _FLEET_SPEED, grows=True),
    Row("small cluster", "A small cluster meanwhile, s", (Ratio(DEFAULT, 10), AtMost(1)), grows=True),
    Row("idle memory", "Memory when idle, MiB", (AtMost(100),)),
    Row("memory", "Memory with 10,000 Pods, MiB", (*_HALF, AtMost(150)), grows=True),
    Row("peak memory", "Its peak, MiB"),
    Row("restarted memory", "Memory after a restart on them, MiB"),
    Row("memory for strangers", "More for 20,000 unrelated objects, MiB", _NOISE),
    Row("job end p99", "500 jobs: end to status, p99, s", (Ratio(DEFAULT, 10), Ratio(TUNED, 2)), grows=True),
    Row("jobs memory", "Memory for those jobs, MiB", grows=True),
    Row("settled CPU", "CPU for 500 settled services, % of a core", _HALF, grows=True),
    Row("services memory", "Memory for those services, MiB", grows=True),
    Row("settled writes", "Writes for them in five minutes", _NONE),
    Row("settled lines", "Log lines for them in five minutes", _NONE),
    Row("restart", "Restart on 10,000 Pods to a new cluster, s", _TWICE, grows=True),
    Row("leaseless", "The same without leader election, s"),
    Row("restart writes", "Settled objects written then", _NONE),
    Row("failover", "Leader stopped to the standby's first Pod, s", (Ratio(DEFAULT, 5),)),
    Row("ray cluster", "Real Ray: RayCluster ready, s", _TWICE),
    Row("ray job K8sJobMode", "Real Ray: RayJob Complete, s", _TWICE),
    Row("ray job HTTPMode", "Real Ray: RayJob Complete in HTTPMode, s", _TWICE),
    Row("ray service", "Real Ray: RayService's first answer, s", _TWICE),
)

TENFOLD_ROWS = (
    Row("fleet ready", "10,000 clusters of 4 Pods ready, s"),
    Row("fleet CPU", "CPU time, s"),
    Row("fleet requests", "API requests"),
    Row("fleet memory", "Memory, MiB"),
    Row("longest Lease gap", "Longest time between renewals of the Lease, s", (AtMost(10),)),
)
