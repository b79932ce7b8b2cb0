"""KubeRay's Helm chart, with only the image changed, runs this operator. It takes a sandbox of its own.

KUBERAY_CHECKOUT names a checkout of KubeRay v1.7.0.
"""

import os
import uuid
from pathlib import Path

import pytest

from e2e.namespace import Namespace, name_of
from e2e.sandbox.deployment import OPERATOR_NAME, OPERATOR_NAMESPACE, OPERATOR_PODS, operator_logs
from e2e.sandbox.helm import RELEASE, helm
from e2e.sandbox.images import operator_image
from e2e.sandbox.node import CPU_LIMITS
from e2e.sandbox.processes import CommandError
from e2e.sandbox.sandbox import Sandbox
from e2e.scenarios.jobs import ray_job, status_of, submitter_log
from e2e.scenarios.manifests import cluster_spec, ray_cluster
from e2e.scenarios.operators import SOURCE
from e2e.scenarios.serving.service import ACTIVE, Service, ray_service, serve_config
from e2e.scenarios.tasks import assert_a_worker_runs_a_task

pytestmark = pytest.mark.peer

# The two versions of control groups.
QUOTA = "cat /sys/fs/cgroup/cpu.max || cat /sys/fs/cgroup/cpu/cpu.cfs_quota_us"


@pytest.fixture(scope="module")
def sandbox(root):
    if not os.environ.get(SOURCE):
        pytest.fail(f"Set {SOURCE} to a checkout of KubeRay's source.")
    chart = Path(os.environ[SOURCE], "helm-chart", "kuberay-operator").resolve()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(CPU_LIMITS, "1")
        with Sandbox(f"test-{uuid.uuid4().hex[:8]}") as fresh:
            install(fresh, chart)
            yield fresh


def install(sandbox, chart):
    image = operator_image()
    sandbox.load(image)
    repository, _, tag = image.name.partition(":")
    try:
        sandbox.run(
            *(helm(), "install", RELEASE, chart, "--namespace", OPERATOR_NAMESPACE, "--create-namespace"),
            *("--set-string", f"image.repository={repository},image.tag={tag}", "--wait", "--timeout=180s"),
        )
    except CommandError as error:
        pytest.fail(f"{error}{sandbox.kubectl('describe', 'pods', *OPERATOR_PODS)}{operator_logs(sandbox)}")


@pytest.fixture(autouse=True)
def the_operator_is_never_restarted(sandbox):
    yield
    (pod,) = Namespace(sandbox, OPERATOR_NAMESPACE).find("pods")
    (status,) = pod["status"]["containerStatuses"]
    assert status["restartCount"] == 0, f"{name_of(pod)} ended with {status['lastState']}"


def test_the_operator_starts_on_a_tenth_of_a_cpu(sandbox):
    system = Namespace(sandbox, OPERATOR_NAMESPACE)
    quota = system.kubectl("exec", f"deployment/{OPERATOR_NAME}", "--", "sh", "-c", QUOTA)
    assert quota.split()[0] == "10000"


def test_an_autoscaling_cluster_runs_a_task(namespace):
    """The API server lets the operator give the autoscaler only such rights as the chart gave it."""
    cluster = ray_cluster("ray", workers=1, enableInTreeAutoscaling=True)
    cluster["spec"]["workerGroupSpecs"][0]["minReplicas"] = 1
    namespace.apply(cluster)
    namespace.wait_for_cluster("ray", workers=1)
    assert_a_worker_runs_a_task(namespace, "ray")
    assert namespace.get("rolebinding", "ray")["roleRef"]["name"] == "ray"


def test_a_job_completes(namespace):
    namespace.apply(ray_job("sum", "python -c 'print(40000 + 2)'", rayClusterSpec=cluster_spec(workers=0)))
    status_of(namespace, "sum", jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
    assert "40002" in submitter_log(namespace, "sum")


def test_a_service_answers(namespace):
    service = Service.create(namespace, ray_service(serve_config()))
    service.condition("Ready")
    assert service.ask()["cluster"] == service.cluster(ACTIVE)
