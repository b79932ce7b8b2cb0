"""Installs the operator in a sandbox the way users do, from the Dockerfile and config/default."""

import os

import yaml

from e2e.sandbox.cache import progress
from e2e.sandbox.images import CHECKOUT, operator_image
from e2e.sandbox.processes import CommandError, SandboxError
from e2e.sandbox.sandbox import Sandbox

OPERATOR_NAMESPACE = "ray-system"
OPERATOR_NAME = "kuberay-operator"
OPERATOR_PODS = ("--namespace", OPERATOR_NAMESPACE, f"--selector=app.kubernetes.io/component={OPERATOR_NAME}")


def deploy_operator(sandbox: Sandbox, replicas: int = 2) -> None:
    """Build the checkout and roll it out. Calling this again after an edit replaces the running operator."""
    image = operator_image()
    sandbox.load(image)

    progress("Deploying the operator")
    _apply(sandbox, "default", image.name, replicas=[{"name": OPERATOR_NAME, "count": replicas}])
    try:
        deployment = f"deployment/{OPERATOR_NAME}"
        sandbox.kubectl("rollout", "status", deployment, "--namespace", OPERATOR_NAMESPACE, "--timeout=120s")
    except CommandError as error:
        pods = sandbox.kubectl("get", "pods", *OPERATOR_PODS)
        raise SandboxError(f"The operator did not become ready.\n{pods}{operator_logs(sandbox)}") from error


def deploy_apiserver(sandbox: Sandbox) -> None:
    """Roll config/apiserver out, on the image that the operator runs."""
    system = ("--namespace", OPERATOR_NAMESPACE)
    image = sandbox.kubectl("get", "deployment", OPERATOR_NAME, *system, "-o", "jsonpath={.spec..image}")
    _apply(sandbox, "apiserver", image)
    sandbox.kubectl("rollout", "status", "deployment/kuberay-apiserver", *system, "--timeout=120s")


def _apply(sandbox: Sandbox, config: str, image: str, **more: object) -> None:
    overlay = sandbox.directory.resolve() / "overlay"
    overlay.mkdir(exist_ok=True)
    kustomization = {
        "resources": [os.path.relpath(CHECKOUT / "config" / config, overlay)],
        "images": [{"name": "raycontroller", "newTag": image.partition(":")[2]}],
        **more,
    }
    (overlay / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
    sandbox.kubectl("apply", "-k", overlay)


def operator_logs(sandbox: Sandbox, lines: int = 40) -> str:
    """The last lines of each replica; -1 gives them all."""
    try:
        return sandbox.kubectl("logs", *OPERATOR_PODS, "--prefix", "--ignore-errors", f"--tail={lines}")
    except CommandError as error:
        return str(error)
