import pytest

from e2e.namespace import Namespace, wait_until
from e2e.sandbox.deployment import OPERATOR_NAME, OPERATOR_NAMESPACE
from e2e.scenarios.jobs import ray_job, status_of
from e2e.scenarios.manifests import ray_cluster
from e2e.scenarios.tasks import HeldTasks, assert_a_worker_runs_a_task
from raycontroller.kube.resources import CERTIFICATES, ISSUERS
from tests.cert_manager import issuing
from tests.integration.reconcilers.world import install_kind
from tests.reachability import reaches

pytestmark = pytest.mark.slow

# The three differ only in their credentials. Ray's token is sent each time, so only TLS can refuse them.
ASK_THE_GCS = """
    import grpc, os
    from ray.core.generated.gcs_service_pb2 import GetClusterIdRequest
    from ray.core.generated.gcs_service_pb2_grpc import NodeInfoGcsServiceStub

    os.chdir("/etc/ray/tls")
    authority, key, own = (open(name, "rb").read() for name in ("ca.crt", "tls.key", "tls.crt"))
    for channel in (
        grpc.secure_channel("%(gcs)s", grpc.ssl_channel_credentials(authority, key, own)),
        grpc.secure_channel("%(gcs)s", grpc.ssl_channel_credentials(authority)),
        grpc.insecure_channel("%(gcs)s"),
    ):
        token = [("authorization", "Bearer " + os.environ["RAY_AUTH_TOKEN"])]
        try:
            NodeInfoGcsServiceStub(channel).GetClusterId(GetClusterIdRequest(), timeout=20, metadata=token)
            print("OK")
        except grpc.RpcError as error:
            print(error.code().name)
"""

COUNT_DRAINING = """
    import ray
    ray.init(logging_level="error")
    print(len(ray._private.state.state.get_draining_nodes()))
"""


@pytest.fixture
def cert_manager(sandbox):
    with install_kind(sandbox, ISSUERS), install_kind(sandbox, CERTIFICATES), issuing(sandbox):
        yield


def test_ray_works_over_mutual_tls_and_refuses_a_client_without_a_certificate(
    namespace, operator_flags, cert_manager
):
    operator_flags("--feature-gates=RayClusterMTLS=true,RayClusterNetworkPolicy=true")
    protected = {"tlsOptions": {"enabled": True}, "networkPolicy": {"mode": "DenyAllIngress"}}
    cluster = ray_cluster(workers=0, enableInTreeAutoscaling=True, **protected)
    cluster["spec"]["workerGroupSpecs"][0]["template"]["spec"]["terminationGracePeriodSeconds"] = 180
    namespace.apply(cluster)
    namespace.wait_for_cluster("ray", workers=0)
    # Only an autoscaler that reaches the GCS can provide the worker for this.
    assert_a_worker_runs_a_task(namespace, "ray")

    gcs = f"ray-head-svc.{namespace.name}.svc.cluster.local:6379"
    assert namespace.python("ray", ASK_THE_GCS % {"gcs": gcs}).split() == ["OK", "UNAVAILABLE", "UNAVAILABLE"]

    task = "import ray; assert ray.get(ray.remote(lambda: 7).remote()) == 7"
    namespace.apply(ray_job("job", f"python -c '{task}'", on="ray"))
    status_of(namespace, "job", jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")

    system = Namespace(namespace.sandbox, OPERATOR_NAMESPACE)
    operators = system.find("pods", f"app.kubernetes.io/component={OPERATOR_NAME}")
    (submitter,) = namespace.find("pods", "job-name=job")
    policies, head = namespace.find("networkpolicies"), namespace.head("ray")
    for caller in (*operators, submitter):
        assert [reaches(policies, caller, head, port) for port in (8265, 6379)] == [True, False]

    # The drain asks the GCS, too. Without one, Ray would end the task at once.
    tasks = HeldTasks(namespace, "ray", 1)
    (worker,) = tasks.running()
    namespace.kubectl("delete", "pod", worker, "--wait=false")
    wait_until("the node drains", lambda: namespace.python("ray", COUNT_DRAINING) == "1")
    tasks.release(worker)
    assert tasks.results() == [worker]
