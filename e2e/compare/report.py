"""Sorts the differences of two runs into documented ones and others, and tells each cause once."""

import json
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from e2e.compare.chance import owner_of, without_later_ticks
from e2e.compare.differences import Difference, Outcome, differences
from e2e.compare.rules import documented_as
from raycontroller.insight.kinds import RAY_KINDS

# One of these comes last.
_LAST_CHILDREN = {"RayCronJob": ["RayJob"], "RayJob": ["Job", "Service"], "RayService": ["Service"]}
_MOST_FILES = 5
_MOST_CHARACTERS = 1500


class Report:
    def __init__(self, theirs: Mapping[str, Outcome], ours: Mapping[str, Outcome]) -> None:
        """Both runs are by file."""
        self.documented: Counter[str] = Counter()
        self.causes: dict[str, list[tuple[str, Difference]]] = defaultdict(list)
        self.faults = [f"{file}: {fault}" for file in ours for fault in ours[file]["faults"]]
        self.gaps = [f"{file}: {gap}" for file in ours for gap in _gaps(ours[file])]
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
        return self._children > 0 and not (self.causes or self.faults)

    def text(self) -> str:
        documented = [f"{count:6}  {row}" for row, count in self.documented.most_common()]
        sections = {
            "Documented in docs/differences.md": documented,
            "Not given to the operators": self.faults,
            "Not compared in full": self.gaps,
            "Explained by no rule": [_describe(*each) for each in sorted(self.causes.items())],
        }
        shown = [
            f"{title}\n" + textwrap.indent("\n".join(lines), "  ")
            for title, lines in sections.items()
            if lines
        ]
        summary = (
            f"Files: {self._files}. Objects that KubeRay made: {self._children}. "
            f"Unexplained differences: {len(self.causes)}."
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


def _gaps(outcome: Outcome) -> Iterator[str]:
    """Where the two could agree only in having done little. If KubeRay did more, that is a difference."""
    objects = without_later_ticks(outcome["objects"])
    children = {(owner_of(each).get("uid"), each["kind"]) for each in objects}
    warnings = {each["regarding"].get("uid"): each["note"] for each in outcome["warnings"]}
    for each in (each for each in objects if each["kind"] in RAY_KINDS):
        kind, uid, status = each["kind"], each["metadata"]["uid"], each.get("status", {})
        if kind == "RayCluster":
            is_whole = status.get("state") == "ready"
        else:
            is_whole = any((uid, child) in children for child in _LAST_CHILDREN[kind])
        if not is_whole:
            why = "it is suspended" if each["spec"].get("suspend") else warnings.get(uid, json.dumps(status))
            yield f"{kind}/{each['metadata']['name']}: {why}"
