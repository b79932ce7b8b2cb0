"""Times a RayCluster, a trivial RayJob and a RayService on real Ray, in a fresh sandbox."""

import subprocess
import sys
import time
import uuid
from functools import partial

from e2e.bench.simulated.shapes import AUTH
from e2e.namespace import Namespace, Object, name_of, wait_until
from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.processes import SandboxError, Word
from e2e.sandbox.sandbox import Sandbox
from e2e.scenarios.jobs import ask_ray, ray_job
from e2e.scenarios.manifests import cluster_spec, ray_cluster
from e2e.scenarios.serving.service import Service, ray_service, serve_config

TASK = "python -c 'import ray; ray.init(); print(ray.get(ray.remote(lambda: 7).remote()))'"
# By address, because DNS would remember that the name did not exist.
FIRST_ANSWER = r"""
import subprocess, sys, time, urllib.request
watch = "get", "services", "--watch", "--field-selector=metadata.name=models-serve-svc"
command = "timeout", "300", "kubectl", "-n", sys.argv[1], *watch, '-ojsonpath={.spec.clusterIP}{"\\n"}'
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as kubectl:
    address = kubectl.stdout.readline().strip()
    kubectl.terminate()
for _ in range(2000):
    try:
        urllib.request.urlopen(f"http://{address}:8000/", timeout=0.3)
        sys.exit(print(time.time()))
    except OSError:
        time.sleep(0.05)
sys.exit("The service never answered.")
"""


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
    return {"ray cluster": ready - applied}


def measure_job(namespace: Namespace, mode: str) -> dict[str, float]:
    job = ray_job("job", TASK, submissionMode=mode, rayClusterSpec=cluster_spec(**AUTH))
    stages = ("jobStatus", "SUCCEEDED"), ("jobDeploymentStatus", "Complete")
    applied, shown, complete = times_until(namespace, job, *stages)
    status = namespace.get("rayjob", "job")["status"]
    ended = ask_ray(namespace, status["rayClusterName"], f"/api/jobs/{status['jobId']}")["end_time"] / 1000
    return {f"ray job {mode}": complete - applied, f"ray job end {mode}": shown - ended}


def measure_service(namespace: Namespace) -> dict[str, float]:
    manifest = ray_service(serve_config(), workers=1)
    manifest["spec"]["rayClusterConfig"] |= AUTH
    applied = time.time()
    Service.create(namespace, manifest)
    answered = namespace.sandbox.run(sys.executable, "-c", FIRST_ANSWER, namespace.name)
    return {"ray service": float(answered) - applied}


def empty(namespace: Namespace) -> None:
    namespace.kubectl("delete", "rayservices,rayjobs,rayclusters", "--all")
    namespace.kubectl("delete", "pods", "--all", "--now", "--ignore-not-found")
    wait_until("the last run's Pods are gone", lambda: not namespace.find("pods"))


def measure(operator: list[Word]) -> dict[str, float]:
    jobs = (partial(measure_job, mode=mode) for mode in ("K8sJobMode", "HTTPMode"))
    seconds = {}
    with Sandbox(f"bench-{uuid.uuid4().hex[:8]}") as sandbox:
        sandbox.kubectl("apply", "-k", CHECKOUT / "config" / "crd")
        sandbox.wait_for_crds()
        namespace = Namespace(sandbox, "bench")
        sandbox.create_namespace(namespace.name)
        with sandbox.serve(*operator, "--enable-leader-election=false"):
            metrics = "http://127.0.0.1:8080/metrics"
            wait_until("the operator works", lambda: "_reconcile_total" in sandbox.fetch(metrics))
            for step in (measure_cluster, *jobs, measure_service):
                seconds |= step(namespace)
                empty(namespace)
    return seconds
