"""The ratios to KubeRay as an SVG: a bar for each, on a logarithmic scale."""

from collections.abc import Iterator
from html import escape
from math import log10

from e2e.bench.contenders import DEFAULT, OURS, TUNED
from e2e.bench.goals import ROWS, Ratio
from e2e.bench.report import Report, number

_COLOURS = {DEFAULT: "#1f6feb", TUNED: "#d29922"}
_WIDTH, _TITLES_END, _ORIGIN, _DECADE = 860, 290, 460, 160
_TOP, _ROW, _BAR = 40, 30, 11


def draw(report: Report) -> str:
    rows = [
        (row.title.rpartition(", ")[0], samples)
        for row in ROWS
        if (samples := report.samples(row.figure)).ratio(DEFAULT)
        and any(isinstance(goal, Ratio) and goal.contender == DEFAULT for goal in row.goals)
    ]
    bottom = _TOP + _ROW * len(rows)
    parts = [*_frame(bottom)]
    for line, (title, samples) in enumerate(rows):
        top = _TOP + _ROW * line
        parts.append(_text(_TITLES_END, top + 15, title, "end"))
        for index, peer in enumerate(each for each in _COLOURS if samples.ratio(each)):
            ratio, y = samples.ratio(peer), top + (_BAR + 1) * index
            parts.append(_box(_ORIGIN, _x(ratio), y, _COLOURS[peer]))
            parts.append(_text(max(_x(ratio), _ORIGIN) + 4, y + 10, number(ratio, 2)))
    size = f'viewBox="0 0 {_WIDTH} {bottom + 24}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])


def _frame(bottom: int) -> Iterator[str]:
    yield '<rect width="100%" height="100%" fill="white"/>'
    for times in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100):
        yield f'<path d="M{_x(times)} {_TOP - 6}V{bottom}" stroke="{"#333" if times == 1 else "#ddd"}"/>'
        yield _text(_x(times), bottom + 16, f"{times:g}x", "middle")
    yield _text(_TITLES_END, 20, f"Times as much as {OURS}", "end")
    for index, (peer, colour) in enumerate(_COLOURS.items()):
        left = _ORIGIN + 100 * index
        yield _box(left, left + _BAR, 10, colour)
        yield _text(left + _BAR + 5, 20, peer)


def _x(ratio: float) -> int:
    return _ORIGIN + round(_DECADE * log10(ratio))


def _box(left: int, right: int, top: int, colour: str) -> str:
    return f'<path d="M{left} {top}H{right}v{_BAR}H{left}z" fill="{colour}"/>'


def _text(x: int, y: int, text: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'
