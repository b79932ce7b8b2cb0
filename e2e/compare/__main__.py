"""Gives every Ray resource in a folder to this operator and to KubeRay, and compares what they make of it.

It exits with 1 on a difference that no rule explains, or a file that could not be given. A run needs root.
"""

import argparse
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import get_args

from e2e.bench import contenders
from e2e.compare.cases import read_cases
from e2e.compare.report import Report
from e2e.compare.run import run_apart
from e2e.sandbox.cache import progress
from e2e.sandbox.processes import SandboxError
from raycontroller.setting_types import BatchScheduler


def main() -> bool:
    parser = argparse.ArgumentParser(prog="make compare ARGS=", description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", metavar="FOLDER", help="its subfolders count too")
    parser.add_argument("--peer", type=Path, metavar="BINARY", help="KubeRay v1.7.0's operator")
    parser.add_argument("--batch-scheduler", choices=get_args(BatchScheduler), help="for both operators")
    parser.add_argument("--save", type=Path, metavar="FILE", help="where to keep the objects, for --load")
    parser.add_argument("--load", type=Path, metavar="FILE", help="compare saved objects, and run nothing")
    options = parser.parse_args()
    if options.load:
        if options.folder or options.peer or options.batch_scheduler or options.save:
            parser.error("--load goes alone")
        report = _load(options.load)
    else:
        if not (options.folder and options.peer):
            parser.error("give FOLDER and --peer, or --load")
        if not options.folder.is_dir():
            parser.error(f"{options.folder} is not a folder")
        if not (options.peer.is_file() and os.access(options.peer, os.X_OK)):
            parser.error(f"--peer: {options.peer} is not a program")
        if options.save and (options.save.is_dir() or not options.save.parent.is_dir()):
            parser.error(f"--save: {options.save} is not a file in a folder that exists")
        report = _run(options.folder, options.peer.resolve(), options.batch_scheduler, options.save)
    print(report.text())
    return report.passes


def _run(folder: Path, peer: Path, scheduler: str | None, save: Path | None) -> Report:
    cases = read_cases(folder)
    if not any(case.resources for case in cases):
        faults = (fault for case in cases for fault in case.faults)
        raise SandboxError("\n".join([*faults, f"{folder} has no Ray resource to compare."]))
    flags = [f"--batch-scheduler={scheduler}"] if scheduler else []
    commands = ([*contenders.command(each, peer), *flags] for each in (contenders.TUNED, contenders.OURS))
    progress(f"Giving {len(cases)} files to both operators")
    with ThreadPoolExecutor() as pool:
        theirs, ours = pool.map(run_apart, commands, (cases, cases))
    if save:
        save.write_text(json.dumps({"theirs": theirs, "ours": ours}))
    return Report(theirs, ours)


def _load(file: Path) -> Report:
    try:
        runs = json.loads(file.read_bytes())
        theirs, ours = runs["theirs"], runs["ours"]
    except OSError as error:
        raise SandboxError(f"--load: {file}: {error.strerror}") from None
    except ValueError, KeyError, TypeError:
        raise SandboxError(f"--load: {file} is not a file that --save wrote") from None
    return Report(theirs, ours)


if __name__ == "__main__":
    try:
        sys.exit(0 if main() else 1)
    except SandboxError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
