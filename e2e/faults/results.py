"""Verdicts, and the file from which a campaign resumes."""

import json
from collections import Counter
from pathlib import Path

from e2e.sandbox.cache import progress

HELD, FAILED, MISSED = "held", "FAILED", "not reached"


class Results:
    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._sorts: dict[str, str] = {}
        self._verdicts: dict[str, str] = {}
        self.findings: dict[str, object] = {}
        """What was learned along with a verdict in the file, so that it need not be learned again."""
        lines = file.read_text().splitlines() if file and file.exists() else []
        for entry in map(json.loads, lines):
            self._sorts[entry["name"]], self._verdicts[entry["name"]] = entry["sort"], entry["verdict"]
            self.findings[entry["name"]] = entry["finding"]
        # Only what held is not tried again, so only that still counts.
        self._verdicts = {name: verdict for name, verdict in self._verdicts.items() if verdict == HELD}

    def has(self, name: str) -> bool:
        return name in self._verdicts

    def count(self, verdict: str) -> int:
        return sum(each == verdict for each in self._verdicts.values())

    def add(self, name: str, sort: str, verdict: str, diagnosis: str = "", finding: object = None) -> None:
        self._sorts[name], self._verdicts[name] = sort, verdict
        if self._file:
            entry = {
                "name": name,
                "sort": sort,
                "verdict": verdict,
                "diagnosis": diagnosis,
                "finding": finding,
            }
            with self._file.open("a") as file:
                print(json.dumps(entry), file=file)
        if verdict == FAILED:
            print(f"\n{FAILED}: {name}\n{diagnosis}\n", flush=True)
        if len(self._verdicts) % 100 == 0:
            progress(f"{len(self._verdicts)} tried, {self.count(FAILED)} failed")

    def summary(self) -> str:
        counts = Counter((self._sorts[name], verdict) for name, verdict in self._verdicts.items())
        verdicts = (HELD, FAILED, MISSED)
        rows = [("", *verdicts)]
        rows += [
            (sort, *(counts[sort, each] for each in verdicts))
            for sort in sorted({sort for sort, _ in counts})
        ]
        table = ["{:20}{:>8}{:>8}{:>13}".format(*row) for row in rows]
        return "\n".join(
            [*table, *(f"{FAILED}: {name}" for name, each in self._verdicts.items() if each == FAILED)]
        )
