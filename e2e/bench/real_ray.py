"""Times a RayCluster and a trivial RayJob on real Ray, for this operator and, if given, for KubeRay.

Each operator runs as a process inside one sandbox, with its default settings. Runs alternate, and the
median counts. It needs root, and a machine that does nothing else.
"""

import argparse
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from e2e.namespace import Namespace, Object, name_of, wait_until
from e2e.sandbox.cache import progress
from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.processes import SandboxError, Word
from e2e.sandbox.sandbox import Sandbox
from e2e.scenarios.jobs import ask_ray, ray_job
from e2e.scenarios.manifests import cluster_spec, ray_cluster

OURS = "raycontroller"
PEER = "KubeRay"
# Ray 2.61 does not start without a token, and KubeRay makes one only when asked.
AUTH = {"authOptions": {"mode": "token"}}
TASK = "python -c 'import ray; ray.init(); print(ray.get(ray.remote(lambda: 7).remote()))'"


def times_until(namespace: Namespace, manifest: Object, *stages: tuple[str, str]) -> list[float]:
    """Applies it. Returns when that began, and when each status field first had its value."""
    moments = [time.time()]
    namespace.apply(manifest)
    columns = " ".join(f"{field}={{.status.{field}}}" for field, _ in stages)
    watch = ("get", manifest["kind"], name_of(manifest), "--watch", "--request-timeout=300s")
    command = namespace.sandbox.command(
        "kubectl", "-n", namespace.name, *watch, f'-ojsonpath={columns}{{"\\n"}}'
    )
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        for line in process.stdout:
            moments += [
                time.time() for stage in stages[len(moments) - 1 :] if "=".join(stage) in line.split()
            ]
            if len(moments) > len(stages):
                process.kill()
                return moments
    raise SandboxError(f"{name_of(manifest)} did not reach {stages[-1]}.\n{namespace.diagnosis()}")


def measure_cluster(namespace: Namespace) -> dict[str, float]:
    applied, ready = times_until(namespace, ray_cluster(**AUTH), ("state", "ready"))
    return {"apply to RayCluster ready": ready - applied}


def measure_job(namespace: Namespace, mode: str) -> dict[str, float]:
    job = ray_job("job", TASK, submissionMode=mode, rayClusterSpec=cluster_spec(**AUTH))
    stages = ("jobStatus", "SUCCEEDED"), ("jobDeploymentStatus", "Complete")
    applied, shown, complete = times_until(namespace, job, *stages)
    status = namespace.get("rayjob", "job")["status"]
    ended = ask_ray(namespace, status["rayClusterName"], f"/api/jobs/{status['jobId']}")["end_time"] / 1000
    return {
        f"apply to RayJob Complete, {mode}": complete - applied,
        f"job's end to its status, {mode}": shown - ended,
    }


@contextmanager
def emptied(namespace: Namespace) -> Iterator[Namespace]:
    yield namespace
    namespace.kubectl("delete", "rayjobs,rayclusters", "--all")
    namespace.kubectl("delete", "pods", "--all", "--now", "--ignore-not-found")
    wait_until("the last run's Pods are gone", lambda: not namespace.find("pods"))


def run_once(sandbox: Sandbox, operator: list[Word]) -> dict[str, float]:
    namespace = Namespace(sandbox, f"bench-{uuid.uuid4().hex[:8]}")
    sandbox.create_namespace(namespace.name)
    with sandbox.serve(*operator, "--enable-leader-election=false"):
        wait_until(
            "the operator works", lambda: "_reconcile_total" in sandbox.fetch("http://127.0.0.1:8080/metrics")
        )
        with emptied(namespace):
            seconds = measure_cluster(namespace)
        for mode in ("K8sJobMode", "HTTPMode"):
            with emptied(namespace):
                seconds |= measure_job(namespace, mode)
    return seconds


def print_table(results: dict[str, dict[str, list[float]]]) -> None:
    operators = list(next(iter(results.values())))
    titles = ["Median seconds", *operators, *(["Ratio"] if PEER in operators else [])]
    print(f"\n| {' | '.join(titles)} |\n|{'---|' * len(titles)}")
    for figure, samples in results.items():
        medians = {operator: median(samples[operator]) for operator in operators}
        ratio = [f"{medians[PEER] / medians[OURS]:.1f}"] if PEER in medians else []
        print(f"| {' | '.join([figure, *(f'{each:.2f}' for each in medians.values()), *ratio])} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m e2e.bench.real_ray", description=__doc__)
    parser.add_argument("--peer", type=Path, metavar="BINARY", help="KubeRay's operator")
    parser.add_argument("--runs", type=int, default=3, help="default: %(default)s")
    options = parser.parse_args()
    operators: dict[str, list[Word]] = {OURS: [Path(sys.executable).with_name("raycontroller"), "run"]}
    if options.peer:
        operators[PEER] = [options.peer.resolve()]

    results: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with Sandbox(f"bench-{uuid.uuid4().hex[:8]}") as sandbox:
        sandbox.kubectl("apply", "-k", CHECKOUT / "config" / "crd")
        sandbox.wait_for_crds()
        for run in range(1, options.runs + 1):
            for name, operator in operators.items():
                progress(f"Run {run} of {options.runs}: {name}")
                for figure, seconds in run_once(sandbox, operator).items():
                    print(f"    {seconds:6.2f} s  {figure}", flush=True)
                    results[figure][name].append(seconds)
    print_table(results)


if __name__ == "__main__":
    try:
        main()
    except SandboxError as error:
        sys.exit(str(error))
