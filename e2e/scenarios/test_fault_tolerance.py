import pytest

from e2e.namespace import name_of, wait_until
from e2e.sandbox.images import RAY_IMAGE
from e2e.scenarios.manifests import ray_cluster, sample

PASSWORD = "two words, $HOME & 'quotes'"

COUNT = """
    import ray

    @ray.remote(num_cpus=1)
    class Counter:
        calls = 0

        def count(self):
            self.calls += 1
            return self.calls

    ray.init(namespace="test", logging_level="error", log_to_driver=False)
    counter = Counter.options(name="counter", lifetime="detached", get_if_exists=True).remote()
    print(ray.get(counter.count.remote()))
"""


def assert_an_actor_outlives_the_head(namespace, cluster):
    """The cluster's head has restartPolicy Never, so that the operator must replace it."""
    (worker,) = namespace.wait_for_cluster(cluster, workers=1)
    assert namespace.python(cluster, COUNT) == "1"

    head = namespace.head(cluster)
    namespace.kill(head)
    wait_until("there is a new head", lambda: name_of(namespace.head(cluster)) != name_of(head))
    (survivor,) = namespace.wait_for_cluster(cluster, workers=1)
    assert name_of(survivor) == name_of(worker)
    assert namespace.python(cluster, COUNT) == "2"


@pytest.mark.slow
def test_an_actor_outlives_the_head_with_redis_which_is_empty_after_deletion(namespace):
    cluster, redis, service = sample("raycluster-fault-tolerance")
    cluster["spec"]["headGroupSpec"]["template"]["spec"]["restartPolicy"] = "Never"
    cluster["spec"]["workerGroupSpecs"][0]["template"]["spec"]["terminationGracePeriodSeconds"] = 600
    redis["spec"]["template"]["spec"]["containers"][0]["image"] = RAY_IMAGE
    namespace.kubectl("create", "secret", "generic", "redis", f"--from-literal=password={PASSWORD}")
    namespace.apply(redis, service, cluster)

    def keys():
        return int(namespace.kubectl("exec", "deployment/redis", "--", "redis-cli", "dbsize"))

    assert_an_actor_outlives_the_head(namespace, name_of(cluster))
    assert keys() > 0

    namespace.kubectl("delete", "raycluster", name_of(cluster), "--timeout=120s")
    assert keys() == 0
    wait_until(
        "the actor's worker has given up on the head, well within its grace period",
        lambda: not namespace.find("pods,jobs", "ray.io/cluster"),
    )


@pytest.mark.slow
def test_an_actor_outlives_the_head_with_embedded_storage(sandbox, operator_flags, namespace):
    operator_flags("--feature-gates=GCSFaultToleranceEmbeddedStorage=true")
    folder = f"/run/{namespace.name}"
    sandbox.run("mkdir", "--mode=777", folder)
    volume = {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": namespace.name},
        "spec": {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "hostPath": {"path": folder},
        },
    }
    cluster = ray_cluster(gcsFaultToleranceOptions={"backend": "rocksdb"})
    cluster["spec"]["headGroupSpec"]["template"]["spec"]["restartPolicy"] = "Never"
    namespace.apply(volume, cluster)
    assert_an_actor_outlives_the_head(namespace, "ray")

    namespace.kubectl("delete", "raycluster", "ray", "--timeout=60s")
    wait_until("the claim is gone", lambda: not namespace.find("persistentvolumeclaims"))
    sandbox.kubectl("delete", "persistentvolume", namespace.name)
