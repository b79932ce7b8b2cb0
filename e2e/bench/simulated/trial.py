"""Runs one workload for one contender, in network and mount namespaces that have no way out."""

import json
import subprocess
import sys
from asyncio import timeout
from contextlib import aclosing
from dataclasses import asdict, dataclass
from pathlib import Path

import uvloop

from e2e.bench import contenders
from e2e.bench.simulated.enclosure import enclosed, furnish
from e2e.bench.simulated.shapes import SHAPES
from e2e.bench.simulated.stage import Stage
from e2e.bench.simulated.workloads import WORKLOADS, Size
from e2e.sandbox.control_plane import ControlPlane
from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.processes import SandboxError, tail

_DEADLINE = 1800


@dataclass(frozen=True)
class Trial:
    workload: str
    contender: str
    shape: str = "plain"
    scale: float = 1
    settled_seconds: float = 300
    last_figure: str | None = None
    """Ends the workload early."""

    def run(self, peer: Path | None) -> dict[str, float]:
        inside = [sys.executable, "-m", __name__, json.dumps(asdict(self)), peer or ""]
        result = subprocess.run(enclosed(*inside), stdout=subprocess.PIPE, cwd=CHECKOUT)
        if result.returncode:
            raise SandboxError(f"{self} failed")
        return json.loads(result.stdout)

    async def _measure(self, plane: ControlPlane, peer: Path) -> dict[str, float]:
        figures, command = {}, contenders.command(self.contender, peer)
        async with (
            timeout(_DEADLINE),
            Stage.set_up(plane, command, SHAPES[self.shape]) as stage,
            aclosing(WORKLOADS[self.workload](stage, Size(self.scale, self.settled_seconds))) as workload,
        ):
            async for name, value in workload:
                figures[name] = value
                print(f"    {value:10.2f}  {name}", file=sys.stderr)
                if name == self.last_figure:
                    break
        return figures


def _inside(trial: Trial, peer: Path) -> None:
    furnish()
    with ControlPlane(crds=CHECKOUT / "config" / "crd") as plane:
        try:
            print(json.dumps(uvloop.run(trial._measure(plane, peer))))
        except BaseException:
            for log in sorted(plane.directory.glob("logs/contender-*")):
                print(tail(log, 10), file=sys.stderr)
            raise


if __name__ == "__main__":
    _inside(Trial(**json.loads(sys.argv[1])), Path(sys.argv[2]))
