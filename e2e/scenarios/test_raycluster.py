from e2e.namespace import Namespace, name_of, wait_until
from e2e.sandbox.deployment import OPERATOR_NAMESPACE
from e2e.sandbox.prometheus import prometheus
from e2e.scenarios.manifests import ray_cluster

HOSTS_OF_A_TASK_ON_EACH_WORKER = """
    import socket, ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy as On

    ray.init(logging_level="error", log_to_driver=False)
    hostname = ray.remote(lambda: socket.gethostname())
    workers = [node["NodeID"] for node in ray.nodes() if node["NodeName"] in %r and node["Alive"]]
    print(*ray.get([hostname.options(scheduling_strategy=On(node, soft=False)).remote() for node in workers]))
"""


def working(namespace, workers):
    """Wait for this many workers, see each of them run a task, and return them."""
    pods = namespace.wait_for_cluster("ray", workers=workers)
    addresses = [pod["status"]["podIP"] for pod in pods]
    hosts = namespace.python("ray", HOSTS_OF_A_TASK_ON_EACH_WORKER % addresses).split()
    assert sorted(hosts) == sorted(map(name_of, pods))
    return pods


def scale(namespace, workers):
    namespace.set_field("raycluster", "ray", "/spec/workerGroupSpecs/0/replicas", workers)
    return working(namespace, workers)


def kill_the_leader(sandbox):
    system = Namespace(sandbox, OPERATOR_NAMESPACE)

    def holder():
        return system.get("lease", "ray-operator-leader")["spec"]["holderIdentity"]

    killed = holder()
    system.kill(system.get("pod", killed.partition("_")[0]))
    wait_until("the Lease has a new holder", lambda: holder() != killed)


def test_a_cluster_lives_through_scaling_a_dead_worker_and_a_dead_leader(sandbox, namespace):
    wait_until("the namespace is furnished", lambda: namespace.get("configmap", "kube-root-ca.crt"))
    before = namespace.contents()
    cluster = ray_cluster(workers=1)
    # Otherwise the kubelet restarts a killed worker in place, and the operator has nothing to replace.
    cluster["spec"]["workerGroupSpecs"][0]["template"]["spec"]["restartPolicy"] = "Never"
    namespace.apply(cluster)
    (first,) = working(namespace, 1)
    head = name_of(namespace.head("ray"))

    assert name_of(first) in map(name_of, scale(namespace, 3))
    (victim,) = scale(namespace, 1)

    namespace.kill(victim)
    wait_until(
        "the dead worker is gone", lambda: name_of(victim) not in map(name_of, namespace.workers("ray"))
    )
    (replacement,) = working(namespace, 1)

    kill_the_leader(sandbox)
    assert name_of(replacement) in map(name_of, scale(namespace, 2))
    assert name_of(namespace.head("ray")) == head

    with prometheus(sandbox) as query:
        wait_until("both replicas are scraped", lambda: query("up") == [1, 1])
        assert query("sum(leader_election_master_status)") == [1]
        assert query('sum(controller_runtime_reconcile_total{controller="raycluster", result!="error"}) > 0')
        assert query('sum(controller_runtime_reconcile_time_seconds_count{controller="raycluster"}) > 0')
        assert query(f'max(kuberay_cluster_info{{namespace="{namespace.name}", name="ray"}})') == [1]

    namespace.kubectl("delete", "raycluster", "ray", "--timeout=60s")

    def nothing_is_left():
        assert namespace.contents() == before
        return True

    wait_until("all that the cluster made is gone", nothing_is_left)
