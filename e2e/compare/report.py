"""Sorts the differences of two runs into documented ones and others, and tells each cause once."""

import json
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from e2e.compare.chance import owner_of
from e2e.compare.differences import Difference, Outcome, differences, refusals
from e2e.compare.rules import documented_as

_MOST_FILES = 5
_MOST_CHARACTERS = 1500


class Report:
    def __init__(self, theirs: Mapping[str, Outcome], ours: Mapping[str, Outcome]) -> None:
        """Both runs are by file."""
        self.documented: Counter[str] = Counter()
        self.causes: dict[str, list[tuple[str, Difference]]] = defaultdict(list)
        self.gaps = [f"{file}: {gap}" for file in ours for gap in _gaps(theirs[file], ours[file])]
        self._files = len(ours)
        self._children = sum(bool(owner_of(each)) for run in theirs.values() for each in run["objects"])
        for file in ours:
            for found in differences(theirs[file], ours[file]):
                if row := documented_as(found):
                    self.documented[row] += 1
                else:
                    self.causes[_cause(found)].append((file, found))

    @property
    def passes(self) -> bool:
        """Two operators that made nothing have shown nothing."""
        return self._children > 0 and not self.causes

    def text(self) -> str:
        documented = [f"{count:6}  {row}" for row, count in self.documented.most_common()]
        sections = {
            "Documented in docs/differences.md": documented,
            "Not compared in full": self.gaps,
            "Not documented": [_describe(*each) for each in sorted(self.causes.items())],
        }
        shown = [
            f"{title}\n" + textwrap.indent("\n".join(lines), "  ")
            for title, lines in sections.items()
            if lines
        ]
        summary = (
            f"Files: {self._files}. Objects that KubeRay made: {self._children}. "
            f"Undocumented differences: {len(self.causes)}."
        )
        return "\n\n".join([*shown, summary])


def _cause(found: Difference) -> str:
    how = "only here" if found.theirs is None else "only in KubeRay" if found.ours is None else "differs"
    return f"{found.kind} {found.field or '(the object)'}: {how}"


def _describe(cause: str, cases: list[tuple[str, Difference]]) -> str:
    files, (file, example) = list(dict.fromkeys(file for file, _ in cases)), cases[0]
    more = f" and {len(files) - _MOST_FILES} more" if len(files) > _MOST_FILES else ""
    lines = [cause, f"  {len(cases)} in {', '.join(files[:_MOST_FILES])}{more}", f"  {file}, {example.name}"]
    for side, value in (("KubeRay:", example.theirs), ("here:   ", example.ours)):
        text = "nothing" if value is None else json.dumps(value, sort_keys=True)
        lines.append(f"    {side} {text[:_MOST_CHARACTERS]}{'...' if len(text) > _MOST_CHARACTERS else ''}")
    return "\n".join(lines)


def _gaps(theirs: Outcome, ours: Outcome) -> Iterator[str]:
    """Where the two agree only in having done little."""
    yield from ours["faults"]
    our_refusals = refusals(ours)
    refused = sorted(our_refusals.keys() & refusals(theirs).keys())
    for name in refused:
        yield f"both refuse {name}; this operator {our_refusals[name]}"
    has_pods = any(each["kind"] == "Pod" for run in (theirs, ours) for each in run["objects"])
    if not (has_pods or refused or ours["faults"]):
        yield "; ".join(["neither made a Pod", *(each["note"] for each in ours["warnings"][-1:])])
