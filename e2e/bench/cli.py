"""Times `explain`, `render` and `plan` on a small cluster and on one of 1,000 Pods.

Each run is a new process with compiled bytecode, as after `pip install`, against a bare API server with no
operator. The plan is a rolling update of every worker. It needs no root, and an idle machine.
"""

import argparse
import asyncio
import json
import os
import resource
import subprocess
import time
from contextlib import aclosing
from pathlib import Path
from statistics import median

from e2e.bench.contenders import PROGRAM
from e2e.sandbox.control_plane import ControlPlane
from e2e.sandbox.images import CHECKOUT
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.client import Client
from raycontroller.kube.credentials import Credentials
from raycontroller.kube.objects import Manifest, key_of
from raycontroller.kube.resources import PODS
from raycontroller.manifests.pods import head_pod, worker_pod
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.settings import Settings
from tests.specs import IMAGE, ray_cluster, worker_group

SIZES = (3, 1000)
READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def cluster(pods: int, image: str = IMAGE) -> Manifest:
    workers = worker_group(replicas=pods - 1, container={"image": image})
    return ray_cluster(f"pods-{pods}", workers=[workers], upgradeStrategy={"type": "RollingUpdate"})


async def populate(kubeconfig: Path, pods: int) -> None:
    async with aclosing(Client(Credentials(kubeconfig))) as client:
        stored = RayObject.decode(await client.create(RAY_CLUSTERS, cluster(pods)))
        facts = Blueprint.of(stored, Settings()).cluster

        async def start(pod: Manifest) -> None:
            await client.patch(PODS, key_of(await client.create(PODS, pod)), READY, "status")

        worker = worker_pod(facts, facts.spec.worker_group_specs[0])
        await asyncio.gather(*map(start, [head_pod(facts), *[worker] * (pods - 1)]))


def timed(arguments: list[str], environment: dict[str, str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""

    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began, used = time.perf_counter(), cpu()
    subprocess.run([PROGRAM, *arguments], env=environment, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - began, cpu() - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="of each command; the median is printed")
    runs = parser.parse_args().runs
    with ControlPlane(crds=CHECKOUT / "config" / "crd") as plane:
        plane.kubectl("create", "serviceaccount", "default")
        environment = os.environ | {
            "KUBECONFIG": str(plane.kubeconfig),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPYCACHEPREFIX": str(plane.directory / "bytecode"),
        }
        print("| Command | Pods | Seconds | CPU seconds |\n|---|---|---|---|")
        for pods in SIZES:
            asyncio.run(populate(plane.kubeconfig, pods))
            (file := plane.directory / "edited.json").write_text(json.dumps(cluster(pods, "ray:newer")))
            commands = {
                "explain": [f"raycluster/pods-{pods}"],
                "render": ["-f", str(file)],
                "render --all-pods": ["-f", str(file)],
                "plan": ["-f", str(file)],
            }
            for name, arguments in commands.items():
                # The first run compiles.
                _, *times = (timed([*name.split(), *arguments], environment) for _ in range(runs + 1))
                wall, cpu = map(median, zip(*times, strict=True))
                print(f"| `{name}` | {pods:,} | {wall:.2f} | {cpu:.2f} |", flush=True)


if __name__ == "__main__":
    main()
