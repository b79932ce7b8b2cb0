"""Markdown tables, from the figures of all trials."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from e2e.bench.contenders import CEILING, DEFAULT, OURS, TUNED
from e2e.bench.goals import ROWS, TENFOLD_ROWS, Row, Samples
from e2e.bench.plan import COMPARISON, GROWTH_PAIRS, TENFOLD

_CONTENDERS = (OURS, DEFAULT, TUNED, CEILING)
_OF_THE_CEILING = ("fleet ready", "fleet CPU", "fleet requests", "up and down", "small cluster")
"""The ceiling's other figures say nothing: it keeps no cache, and has no Lease."""


class Report:
    def __init__(self, records: Iterable[dict]) -> None:
        self._samples = defaultdict(lambda: defaultdict(dict))
        for record in records:
            for figure, value in record["figures"].items():
                if record["contender"] != CEILING or figure in _OF_THE_CEILING:
                    self._samples[record["series"], figure][record["contender"]][record["run"]] = value

    def samples(self, figure: str, series: str = COMPARISON) -> Samples:
        return Samples(self._samples[series, figure])

    def markdown(self) -> str:
        tables = self._judged(ROWS, COMPARISON), self._growth(), self._judged(TENFOLD_ROWS, TENFOLD)
        return "\n".join(filter(None, tables))

    def _judged(self, rows: Iterable[Row], series: str) -> str:
        known = [(row, each) for row in rows if OURS in (each := self.samples(row.figure, series)).values]
        present = [who for who in _CONTENDERS if any(who in samples.values for _, samples in known)]
        lines = [
            [row.title, *(_cell(samples, who) for who in present), _verdict(row, samples), _runs(samples)]
            for row, samples in known
        ]
        return _table(["", *present, "Goal", "Runs"], lines)

    def _growth(self) -> str:
        lines = [
            [row.title, *cells]
            for row in ROWS
            if row.grows and any(cells := [self._grown(row, *pair) for pair in GROWTH_PAIRS.values()])
        ]
        return _table(["From a tenth to the full size", *GROWTH_PAIRS], lines)

    def _grown(self, row: Row, *series: str) -> str:
        tenth, full = (self.samples(row.figure, each).median(OURS) for each in series)
        if not (tenth and full):
            return ""
        text = f"{number(tenth)} to {number(full)} ({number(full / tenth)}x)"
        return text if full <= 10 * tenth else f"**{text}**"


def _cell(samples: Samples, who: str) -> str:
    if (value := samples.median(who)) is None:
        return ""
    # A multiple of next to nothing would be noise.
    ratio = samples.ratio(who) if who != OURS and samples.median(OURS) > 0.1 else None
    return number(value) + (f" ({number(ratio)}x)" if ratio else "")


def _runs(samples: Samples) -> str:
    counts = [str(len(samples.values[who])) for who in _CONTENDERS if who in samples.values]
    return counts[0] if len(set(counts)) == 1 else ", ".join(counts)


def _verdict(row: Row, samples: Samples) -> str:
    forms = {True: "{}", False: "**missed: {}**", None: "not judged: {}"}
    return "; ".join(forms[goal.is_met(samples)].format(goal) for goal in row.goals)


def number(value: float, digits: int = 3) -> str:
    # Adding zero turns -0 into 0.
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{round(value, 6) + 0.0:.{digits}g}"


def _table(titles: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    rows = [titles, ["---"] * len(titles), *lines]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows) if lines else ""
