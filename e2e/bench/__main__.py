"""Runs the same workloads on this operator, on a bare client and, if given, on KubeRay, and compares them.

It needs root, and a machine that does nothing else.
"""

import argparse
import compileall
import json
import sys
import tempfile
from pathlib import Path

from e2e.bench.chart import draw
from e2e.bench.plan import PARTS, steps
from e2e.bench.report import Report
from e2e.sandbox import host
from e2e.sandbox.cache import progress
from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.processes import SandboxError


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("--peer", type=Path, metavar="BINARY", help="KubeRay v1.7.0's operator")
    parser.add_argument("--runs", type=int, default=3, help="the median counts; default: %(default)s")
    parser.add_argument(
        "--only", nargs="*", choices=PARTS, default=PARTS, metavar="PART", help=", ".join(PARTS)
    )
    parser.add_argument(
        "--results", type=Path, metavar="FILE", help="gets each trial; those in it are not rerun"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="where to write the ratios as SVG")
    options = parser.parse_args()
    if options.peer and not options.peer.is_file():
        parser.error(f"--peer: {options.peer} is not a file")
    for flag, file in (("--results", options.results), ("--chart", options.chart)):
        if file and not file.parent.is_dir():
            parser.error(f"{flag}: there is no folder {file.parent}")
    results = options.results or Path(tempfile.mkdtemp(prefix="bench-"), "results.jsonl")
    results.touch()
    records = [json.loads(line) for line in results.read_text().splitlines()]

    host.prepare()
    # The image has bytecode, and compiling at start-up would count as time and memory.
    for folder in (CHECKOUT / "src", Path(sys.prefix, "lib")):
        compileall.compile_dir(folder, quiet=2)
    progress(f"Keeping the figures in {results}")
    peer, failures = options.peer and options.peer.resolve(), 0
    for step in steps(options.runs, with_peer=bool(peer)):
        if step.part not in options.only or any(step.identity.items() <= each.items() for each in records):
            continue
        progress("{workload}, {series}, run {run}: {contender}".format_map(step.identity))
        try:
            records.append({**step.identity, "figures": step.measure(peer)})
        except SandboxError as error:
            print(error, file=sys.stderr)
            failures += 1
            continue
        with results.open("a") as file:
            print(json.dumps(records[-1]), file=file)

    report = Report(records)
    print(report.markdown())
    if options.chart:
        options.chart.write_text(draw(report))
    if failures:
        sys.exit(f"{failures} trials failed; add --results {results} to run only those again.")


if __name__ == "__main__":
    try:
        main()
    except SandboxError as error:
        sys.exit(str(error))
