"""Runs the lifecycles of each kind on a real API server, with a fault at each of the operator's writes.

It needs root, for a network namespace in which it simulates Pods and Ray.
"""

import argparse
import os
import signal
import sys
from itertools import cycle, islice
from pathlib import Path

import uvloop

from e2e.bench.simulated.enclosure import enclosed, furnish
from e2e.faults.campaign import EDITS, Campaign
from e2e.faults.faults import FAULTS
from e2e.faults.lifecycles import LIFECYCLES
from e2e.faults.nodes import POD_NETWORK
from e2e.faults.operators import start_fork_server
from e2e.faults.points import Point, sample
from e2e.faults.results import FAILED, MISSED, Results
from e2e.faults.safeguards import SAFEGUARDS
from e2e.faults.sequences import SUBJECTS
from e2e.faults.stage import Stage
from e2e.sandbox import host
from e2e.sandbox.cache import progress
from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.processes import SandboxError, run
from raycontroller.runtime.tasks import together

# When the first process of a PID namespace ends, so does every operator, even a paused one.
_OWN_PROCESSES = ("--pid", "--fork", "--kill-child", "--mount-proc")


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make faults ARGS=", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0, help="chooses the sample and the random edits; default: %(default)s")
    add("--sample", type=_count, metavar="N", help="how many fault points to try; default: all")
    for flag, known in (("--lifecycles", LIFECYCLES), ("--faults", FAULTS)):
        add(flag, nargs="*", choices=known, default=list(known), metavar="NAME", help=", ".join(known))
    add("--sequences", type=_count, default=60, metavar="N", help="of random edits; default: %(default)s")
    add("--no-proofs", action="store_true", help="do not check that removed safeguards are caught")
    add("--point", type=_point, action="append", metavar="NAME", help="try nothing but this; can be repeated")
    add("--list", action="store_true", help="print the names of the points, and try nothing")
    add(
        "--results", type=Path, metavar="FILE", help="gets each verdict; points that held in it are not rerun"
    )
    add("--at-once", type=_count, default=16, metavar="N", help="runs side by side; default: %(default)s")
    options = parser.parse_args()
    if not options.at_once:
        parser.error("--at-once: must be 1 or more")
    if options.results and not options.results.parent.is_dir():
        parser.error(f"--results: there is no folder {options.results.parent}")
    return options


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text} is not a whole number")
    return int(text)


def _point(text: str) -> Point | str:
    match text.split("/"):
        case [prefix, subject, _] if prefix == EDITS and subject in SUBJECTS:
            return text
    try:
        return Point.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


async def _carry_out(options: argparse.Namespace, results: Results) -> None:
    named = [each for each in options.point or () if isinstance(each, Point)]
    if options.point:
        lifecycles, proofs = {point.lifecycle for point in named}, []
        sequences = [each for each in options.point if isinstance(each, str)]
    else:
        lifecycles, proofs = options.lifecycles, [] if options.no_proofs or options.list else SAFEGUARDS
        subjects = enumerate(islice(cycle(SUBJECTS), options.sequences))
        sequences = [f"{EDITS}/{subject}/{options.seed}.{index}" for index, subject in subjects]

    async with Stage.set_up({kind for name in lifecycles for kind in LIFECYCLES[name].needs}) as stage:
        campaign = Campaign(stage, results, options.at_once)
        progress(f"Recording {len(lifecycles)} lifecycles")
        await together([*map(campaign.record, lifecycles), *map(campaign.prove, proofs)])
        found = [point for point in campaign.points if point.sort in options.faults]
        progress(f"They have {len(found)} fault points")
        chosen = named if options.point else sample(found, options.sample, options.seed)
        if options.list:
            print(*sorted(chosen), sep="\n")
            return
        await campaign.try_points(chosen)
        await together(map(campaign.try_sequence, sequences), at_once=options.at_once)


def inside() -> None:
    options = parse_options()
    # The first process of a PID namespace ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    furnish()
    run("ip", "route", "add", "local", str(POD_NETWORK), "dev", "lo")
    start_fork_server()
    # The API server sets the pace, and would spend much of its time collecting garbage.
    os.environ.setdefault("GOGC", "400")
    results = Results(options.results)
    try:
        uvloop.run(_carry_out(options, results))
    except SandboxError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted")
    finally:
        if not options.list:
            print(results.summary())
    sys.exit(bool(results.count(FAILED) or (options.point and results.count(MISSED))))


def main() -> None:
    options = parse_options()
    host.prepare()
    results = ["--results", str(options.results.absolute())] if options.results else []
    # Not as a module, which each forked operator would run again.
    program = [sys.executable, "-c", f"from {__spec__.name} import inside; inside()", *sys.argv[1:], *results]
    command = enclosed(*_OWN_PROCESSES, *program)
    os.chdir(CHECKOUT)
    os.execvp(command[0], command)


if __name__ == "__main__":
    try:
        main()
    except SandboxError as error:
        sys.exit(str(error))
