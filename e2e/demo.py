"""`make demo`: from nothing to a Ray task that ran on a worker, a finished RayJob and a served request."""

import os
import sys

from e2e.namespace import Namespace, wait_until
from e2e.sandbox.cache import progress
from e2e.sandbox.deployment import OPERATOR_NAME, OPERATOR_NAMESPACE, deploy_operator
from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.processes import SandboxError
from e2e.sandbox.sandbox import Sandbox, chosen_name
from e2e.scenarios.jobs import submitter_log

SAMPLE = "config/samples/raycluster.yaml"
SAMPLE_JOB = "config/samples/rayjob.yaml"
SAMPLE_SERVICE = "config/samples/rayservice.yaml"
TASK = """
    import socket, ray

    @ray.remote
    def square(number):
        return f"{number} squared is {number ** 2}, says the worker {socket.gethostname()}"

    ray.init(logging_level="error")
    print(ray.get(square.remote(7)))
"""


def run_sample(namespace: Namespace) -> None:
    progress(f"Applying {SAMPLE}, and waiting for Ray")
    namespace.kubectl("apply", "-f", CHECKOUT / SAMPLE)
    namespace.wait_for_cluster("sample", workers=1)
    print(f"\n{namespace.kubectl('get', 'rayclusters,pods')}", flush=True)
    progress("Running a Ray task")
    print(f"\n    {namespace.python('sample', TASK)}")


def run_sample_job(namespace: Namespace) -> None:
    progress(f"Applying {SAMPLE_JOB}, which starts a cluster of its own")
    namespace.kubectl("delete", "-f", CHECKOUT / SAMPLE_JOB, "--ignore-not-found", "--cascade=foreground")
    namespace.kubectl("apply", "-f", CHECKOUT / SAMPLE_JOB)
    namespace.kubectl("wait", "--for=condition=Complete", "rayjob/sample", "--timeout=240s")
    print(f"\n{namespace.kubectl('get', 'rayjobs')}\n{submitter_log(namespace, 'sample')}", flush=True)


def run_sample_service(namespace: Namespace) -> None:
    progress(f"Applying {SAMPLE_SERVICE}, and sending it a request")
    namespace.kubectl("apply", "-f", CHECKOUT / SAMPLE_SERVICE)
    url = f"http://greeter-serve-svc.{namespace.name}.svc.cluster.local:8000/?name=you"
    answer = wait_until("the service answers", lambda: namespace.sandbox.fetch(url), timeout=240)
    print(f"\n{namespace.kubectl('get', 'rayservices')}\n    {answer}", flush=True)


def run_samples(namespace: Namespace) -> None:
    try:
        run_sample(namespace)
        run_sample_job(namespace)
        run_sample_service(namespace)
    except SandboxError as error:
        raise SandboxError(f"{error}\n{namespace.diagnosis()}") from error


def print_next_steps(sandbox: Sandbox) -> None:
    sudo = "sudo " if "SUDO_USER" in os.environ else ""
    name = "" if sandbox.name == "default" else f" --name {sandbox.name}"
    command = f"{sudo}{os.path.relpath(sys.executable)} -m e2e.sandbox{name}"
    print(f"""
The sandbox is still running. To look around:

    {command} run kubectl get rayclusters,pods
    {command} run kubectl logs -n {OPERATOR_NAMESPACE} deployment/{OPERATOR_NAME}
    {command} run    # a shell in which kubectl just works

To stop it:

    {command} down
""")


def main() -> None:
    sandbox = Sandbox(chosen_name())
    if not sandbox.running:
        sandbox.up()
    try:
        deploy_operator(sandbox, replicas=1)
        run_samples(Namespace(sandbox, "default"))
    finally:
        print_next_steps(sandbox)


if __name__ == "__main__":
    try:
        main()
    except SandboxError as error:
        sys.exit(str(error))
