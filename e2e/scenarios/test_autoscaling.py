import pytest

from e2e.namespace import condition, name_of, wait_until
from e2e.scenarios.manifests import ray_cluster, sample
from e2e.scenarios.tasks import HeldTasks, assert_a_worker_runs_a_task

VERSIONS = ("v1", "v2")
QUICK = {"idleTimeoutSeconds": 3, "env": [{"name": "AUTOSCALER_UPDATE_INTERVAL_S", "value": "1"}]}

RUNNING_VERSION = """
    from ray._raylet import GcsClient
    from ray.autoscaler.v2.utils import is_autoscaler_v2
    print("v2" if is_autoscaler_v2(fetch_from_server=True, gcs_client=GcsClient("127.0.0.1:6379")) else "v1")
"""


def autoscaled(name, version, **overrides):
    options = {"version": version, **QUICK, **overrides}
    return ray_cluster(name, workers=0, enableInTreeAutoscaling=True, autoscalerOptions=options)


def replicas(namespace, cluster):
    return namespace.get("raycluster", cluster)["spec"]["workerGroupSpecs"][0]["replicas"]


def assert_the_autoscaler_had_every_right(namespace, cluster):
    head = namespace.head(cluster)
    assert [each["restartCount"] for each in head["status"]["containerStatuses"]] == [0, 0]
    assert "Forbidden" not in namespace.kubectl("logs", name_of(head), "--container=autoscaler")


def test_both_autoscalers_scale_from_zero_and_back(namespace):
    # On a busy machine, a new worker can be idle for seconds before its task starts.
    namespace.apply(*(autoscaled(version, version, idleTimeoutSeconds=600) for version in VERSIONS))
    tasks = {}
    for version in VERSIONS:
        namespace.wait_for_cluster(version, workers=0)
        tasks[version] = HeldTasks(namespace, version, 2)

    for version in VERSIONS:
        workers = tasks[version].running()
        assert replicas(namespace, version) == 2
        tasks[version].release(*workers)
        assert tasks[version].results() == workers
        namespace.set_field("raycluster", version, "/spec/autoscalerOptions/idleTimeoutSeconds", 3)

    for version in VERSIONS:
        namespace.wait_for_cluster(version, workers=0)
        assert replicas(namespace, version) == 0
        assert_the_autoscaler_had_every_right(namespace, version)
        assert namespace.python(version, RUNNING_VERSION) == version


@pytest.mark.latest_ray
def test_an_idle_cluster_suspends_resumes_and_deletes_itself(namespace):
    (cluster,) = sample("raycluster-autoscaling")
    name = name_of(cluster)
    cluster["spec"]["autoscalerOptions"] |= QUICK
    cluster["spec"]["idleTerminationOptions"]["timeoutSeconds"] = 1
    namespace.apply(cluster)
    wait_until(
        "it is suspended",
        lambda: condition(namespace.get("raycluster", name), "RayClusterSuspended").get("status") == "True",
    )
    assert namespace.get("raycluster", name)["spec"]["idleSuspend"] is True
    assert namespace.find("pods") == []

    namespace.set_field("raycluster", name, "/spec/idleTerminationOptions/timeoutSeconds", 3600)
    namespace.set_field("raycluster", name, "/spec/idleSuspend", False)
    namespace.wait_for_cluster(name, workers=0)

    deleting = {"timeoutSeconds": 1, "policy": "Delete"}
    namespace.set_field("raycluster", name, "/spec/idleTerminationOptions", deleting)
    wait_until("it is gone", lambda: not namespace.find("rayclusters,pods"))


@pytest.mark.slow
@pytest.mark.parametrize("version", VERSIONS)
def test_custom_ports_reach_the_service_the_probes_and_the_autoscaler(namespace, version):
    cluster = autoscaled("ray", version)
    node_ports = {"dashboard-agent-listen-port": "7002", "metrics-export-port": "7003"}
    head_ports = {"port": "7000", "dashboard-port": "7001", **node_ports}
    cluster["spec"]["headGroupSpec"]["rayStartParams"] |= head_ports
    cluster["spec"]["workerGroupSpecs"][0]["rayStartParams"] |= node_ports
    cluster["spec"]["autoscalerOptions"]["idleTimeoutSeconds"] = 600
    namespace.apply(cluster)
    namespace.wait_for_cluster("ray", workers=0)

    assert_a_worker_runs_a_task(namespace, "ray")
    namespace.wait_for_cluster("ray", workers=1)
    port = namespace.get("raycluster", "ray")["status"]["endpoints"]["dashboard"]
    address = f"ray-head-svc.{namespace.name}.svc.cluster.local:{port}"
    assert "token" in namespace.sandbox.fetch(f"http://{address}/api/authentication_mode")
    assert_the_autoscaler_had_every_right(namespace, "ray")


@pytest.mark.slow
def test_a_multi_host_group_heals_and_shrinks_by_whole_replicas(namespace):
    cluster = autoscaled("ray", "v2")
    cluster["spec"]["workerGroupSpecs"][0] |= {"numOfHosts": 2, "replicas": 1, "minReplicas": 1}
    namespace.apply(cluster)
    first = namespace.wait_for_cluster("ray", workers=2)
    peers = namespace.sandbox.run("getent", "hosts", f"ray-headless.{namespace.name}.svc.cluster.local")
    assert sorted(peers.split()[::2]) == sorted(pod["status"]["podIP"] for pod in first)

    namespace.kill(first[0])
    gone = [f"pod/{name_of(pod)}" for pod in first]
    namespace.kubectl("wait", "--for=delete", "--timeout=120s", *gone)
    namespace.wait_for_cluster("ray", workers=2)
    tasks = HeldTasks(namespace, "ray", 2)
    workers = tasks.running()
    namespace.set_field("raycluster", "ray", "/spec/workerGroupSpecs/0/minReplicas", 0)
    tasks.release(*workers)
    assert tasks.results() == workers
    namespace.wait_for_cluster("ray", workers=0)
