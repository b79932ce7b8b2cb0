"""Churns all four kinds on simulated nodes, and fails if the operator's memory, tasks, connections or metric
series grow. It needs root, for network and mount namespaces that have no way out.
"""

import argparse
import asyncio
import math
import os
import subprocess
import sys
import time
from itertools import count

import aiohttp
import uvloop

from e2e.bench import contenders
from e2e.bench.simulated.enclosure import enclosed, furnish
from e2e.bench.simulated.shapes import Shape
from e2e.bench.simulated.stage import Stage
from e2e.endurance.churn import Churn
from e2e.endurance.heads import Heads
from e2e.endurance.readings import LAPS, Reading, faults
from e2e.sandbox.control_plane import ControlPlane
from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.processes import SandboxError, tail
from raycontroller.runtime.background import running

_METRICS = "127.0.0.1:8080"
_ROUND_SECONDS = 24
"""Rounds that take longer hold the next ones back, or they would pile up on a busy machine."""


def main() -> None:
    parser = argparse.ArgumentParser(prog="make endurance ARGS=", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="default: %(default)s; it takes 3 at least")
    parser.add_argument("--pause", type=float, default=4, help="seconds between rounds; default: %(default)s")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        if found := faults(_inside(options.minutes, options.pause)):
            sys.exit("\n".join(found))
        print("Memory, tasks, connections and series stayed flat.")
        return
    if os.geteuid() != 0:
        parser.error("namespaces need root; run this again with sudo")
    again = enclosed(sys.executable, "-m", "e2e.endurance", "--inside", *sys.argv[1:])
    sys.exit(subprocess.run(again, cwd=CHECKOUT).returncode)


def _inside(minutes: float, pause: float) -> list[Reading]:
    furnish()
    with ControlPlane(crds=CHECKOUT / "config" / "crd") as plane:
        # The other controllers would contend with the simulated nodes.
        plane.launch(
            "kube-controller-manager",
            f"--kubeconfig={plane.kubeconfig}",
            "--controllers=garbage-collector-controller",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        )
        try:
            return uvloop.run(_endure(plane, minutes, pause))
        except BaseException:
            for log in plane.directory.glob("logs/contender-*"):
                print(tail(log, 10), file=sys.stderr)
            raise


async def _endure(plane: ControlPlane, minutes: float, pause: float) -> list[Reading]:
    command, readings, rounds = contenders.command(contenders.OURS, None), [], count()
    async with Stage.set_up(plane, command, Shape(namespaces=3)) as stage:
        heads = Heads(stage, plane.directory / "hosts")
        stage.nodes.start_head, churn = heads.start, Churn(stage, heads)
        # On a busy machine it could lose its Lease, and so end the run.
        operator = stage.start(f"--metrics-addr={_METRICS}", "--enable-leader-election=false")
        print("| Minute | Resources | MiB | Tasks | Open files | Series |\n|---|---|---|---|---|---|")
        began, room = time.monotonic(), asyncio.Semaphore(math.ceil(_ROUND_SECONDS / pause))
        async with running(heads.run()):
            for lap in range(1, LAPS + 1):
                async with asyncio.TaskGroup() as tasks:
                    while True:
                        await room.acquire()
                        tasks.create_task(churn.round(next(rounds))).add_done_callback(
                            lambda _: room.release()
                        )
                        await asyncio.sleep(pause)
                        if time.monotonic() >= began + lap / LAPS * minutes * 60:
                            break
                await churn.emptied()
                minute, memory = (time.monotonic() - began) / 60, operator.mebibytes("RssAnon")
                readings.append(Reading.of(minute, churn.created, memory, await _scrape()))
                print("| {:.1f} | {} | {:.1f} | {:.0f} | {:.0f} | {} |".format(*readings[-1]), flush=True)
    return readings


async def _scrape() -> str:
    async with aiohttp.request("GET", f"http://{_METRICS}/metrics", raise_for_status=True) as reply:
        return await reply.text()


if __name__ == "__main__":
    try:
        main()
    except SandboxError as error:
        sys.exit(str(error))
