import json
import re

import pytest

from e2e.namespace import name_of
from e2e.sandbox.images import CHECKOUT, RAY_IMAGE, ray_image
from e2e.scenarios.manifests import ray_cluster, sample
from e2e.scenarios.tasks import assert_a_worker_runs_a_task

JOBS = "8265/api/jobs/"
METRICS = "8080/metrics"
DISABLED = {"mode": "disabled"}


def status(namespace, cluster, path, token=None):
    """What the head answers to a GET from elsewhere in the Kubernetes cluster."""
    header = ("--header", f"Authorization: Bearer {token}") if token else ()
    url = f"http://{cluster}-head-svc.{namespace.name}.svc.cluster.local:{path}"
    options = (
        "--silent",
        "--retry",
        "20",
        "--retry-connrefused",
        "--retry-delay",
        "1",
        "--output",
        "/dev/null",
    )
    return int(namespace.sandbox.run("curl", *options, "--write-out", "%{http_code}", *header, url))


def follow_the_docs(namespace):
    """Runs the commands of docs/auth.md as they stand. Returns what they print, and the token."""
    commands = re.search(r"```sh\n(.*?)```", (CHECKOUT / "docs" / "auth.md").read_text(), re.DOTALL)[1]
    # This machine has no Ray, so the head's stands in for it, with nothing but what the commands exported.
    script = f"""
        set -e; trap 'kill $!' EXIT
        kubectl() {{ exec kubectl --namespace {namespace.name} "$@"; }}
        ray() {{
            curl --silent --retry 20 --retry-connrefused --retry-delay 1 --fail --output /dev/null \\
                --header "Authorization: Bearer $RAY_AUTH_TOKEN" http://127.0.0.1:{JOBS}
            (kubectl exec {name_of(namespace.head("my-cluster"))} -- \\
                env RAY_AUTH_MODE="$RAY_AUTH_MODE" RAY_AUTH_TOKEN="$RAY_AUTH_TOKEN" ray "$@")
        }}
        {commands}
        echo "$RAY_AUTH_TOKEN"
    """
    *output, token = namespace.sandbox.run("bash", "-c", script).splitlines()
    return output, token


class TestSideBySide:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def clusters(cls, shared_namespace):
        shared_namespace.apply(
            ray_cluster("my-cluster", workers=0), ray_cluster("open", authOptions=DISABLED)
        )

    def test_a_disabled_mode_asks_for_no_token_and_makes_no_secret(self, shared_namespace):
        shared_namespace.wait_for_cluster("open", workers=1)
        assert_a_worker_runs_a_task(shared_namespace, "open")
        assert status(shared_namespace, "open", JOBS) == 200
        assert shared_namespace.find("secrets", "ray.io/cluster=open") == []

    def test_by_default_ray_asks_for_the_token_that_the_docs_lead_to(self, shared_namespace):
        shared_namespace.wait_for_cluster("my-cluster", workers=0)
        output, token = follow_the_docs(shared_namespace)
        assert "hello" in output
        assert (
            shared_namespace.python("my-cluster", "import os; print(os.environ['RAY_AUTH_TOKEN'])") == token
        )
        for path in (JOBS, METRICS):
            answers = [status(shared_namespace, "my-cluster", path, each) for each in (token, None, "wrong")]
            assert answers == [200, 401, 403], path


@pytest.mark.slow
def test_kubernetes_decides_whose_token_counts(namespace):
    documents = json.dumps(sample("raycluster-kubernetes-auth"))
    cluster, *rights = json.loads(documents.replace('"default"', f'"{namespace.name}"'))
    cluster["spec"] |= {"enableInTreeAutoscaling": True}
    cluster["spec"]["workerGroupSpecs"][0]["replicas"] = 0
    namespace.apply(*rights, cluster)
    namespace.wait_for_cluster("guarded", workers=0)
    assert_a_worker_runs_a_task(namespace, "guarded")
    namespace.wait_for_cluster("guarded", workers=1)

    tokens = [
        namespace.sandbox.service_account_token(namespace.name, each) for each in ("guarded", "default")
    ]
    assert [status(namespace, "guarded", JOBS, token) for token in (*tokens, None)] == [200, 403, 401]
    assert namespace.find("secrets") == []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("real", "written", "options", "answer"),
    [
        ("2.61.0", None, {}, 401),
        ("2.61.0", "2.9.0", {}, 401),
        ("2.46.0", None, {}, 200),
        ("2.46.0", "2.61.0", {}, 200),
        ("2.46.0", "2.46.0", DISABLED, 200),
    ],
)
def test_a_manifest_runs_whatever_its_ray_version_says(namespace, real, written, options, answer):
    image = f"rayproject/ray:{real}"
    if image != RAY_IMAGE:
        namespace.sandbox.load(ray_image(real))
    namespace.apply(ray_cluster(image=image, rayVersion=written, authOptions=options))
    namespace.wait_for_cluster("ray", workers=1)
    assert_a_worker_runs_a_task(namespace, "ray")
    assert status(namespace, "ray", JOBS) == answer
