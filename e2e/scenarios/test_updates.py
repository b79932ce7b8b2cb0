"""Workers that go while they work: by a rolling update, an eviction or a suspension."""

import json
import re

import pytest

from e2e.namespace import condition, name_of, wait_until
from e2e.sandbox.processes import CommandError
from e2e.scenarios.manifests import ray_cluster, sample
from e2e.scenarios.tasks import HeldTasks, assert_a_worker_runs_a_task

GROUP = "/spec/workerGroupSpecs/0"


def rolling(name="rolling", **fields):
    """Two workers whose grace period is longer than any wait here, so none can pass by being killed."""
    (cluster,) = sample("raycluster-rolling-update")
    cluster["metadata"]["name"] = name
    cluster["spec"] |= fields
    return cluster


def terminating(namespace, cluster):
    return {name_of(pod) for pod in namespace.workers(cluster) if "deletionTimestamp" in pod["metadata"]}


def evict(namespace, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{namespace.name}/pods/{pod}/eviction"
    namespace.kubectl("create", "--raw", path, "-f", "-", input=json.dumps(eviction))


def assert_rolling_updates_lose_no_task(namespace, *clusters):
    """Each task is held until its worker has been told to go."""
    namespace.apply(*clusters)
    heads, tasks, old = {}, {}, {}
    for name in map(name_of, clusters):
        namespace.wait_for_cluster(name, workers=2)
        heads[name] = name_of(namespace.head(name))
        tasks[name] = HeldTasks(namespace, name, 2, seconds=20)
    for name in tasks:
        old[name] = tasks[name].running()
        namespace.set_field("raycluster", name, f"{GROUP}/labels", {"release": "new"})

    held = {name: set(pods) for name, pods in old.items()}

    def all_were_told_to_go():
        for name, pods in held.items():
            going = pods & terminating(namespace, name)
            tasks[name].release(*going)
            pods -= going
        return not any(held.values())

    wait_until("every old worker was told to go", all_were_told_to_go)
    for name in tasks:
        assert tasks[name].results() == old[name]
        new = namespace.wait_for_cluster(name, workers=2)
        assert [pod["metadata"]["labels"].get("release") for pod in new] == ["new", "new"]
        assert "outdatedPods" not in namespace.get("raycluster", name)["status"]
        assert name_of(namespace.head(name)) == heads[name]


def autoscaled(version):
    interval = {"name": "AUTOSCALER_UPDATE_INTERVAL_S", "value": "1"}
    options = {"version": version, "idleTimeoutSeconds": 3, "env": [interval]}
    cluster = rolling(version, enableInTreeAutoscaling=True, autoscalerOptions=options)
    del cluster["spec"]["upgradeStrategy"]["rollingUpdate"]
    cluster["spec"]["workerGroupSpecs"][0]["minReplicas"] = 2
    return cluster


@pytest.mark.slow
def test_a_rolling_update_loses_no_task_with_or_without_the_autoscaler(namespace):
    assert_rolling_updates_lose_no_task(namespace, rolling(), autoscaled("v2"))


@pytest.mark.slow
def test_a_rolling_update_loses_no_task_with_the_old_autoscaler(namespace):
    assert_rolling_updates_lose_no_task(namespace, autoscaled("v1"))


@pytest.mark.slow
def test_evictions_respect_budgets_and_running_tasks(namespace):
    def evict_when_allowed(pod):
        wait_until("the budget allows an eviction", lambda: evict(namespace, pod) is None)

    namespace.apply(rolling())
    workers = set(map(name_of, namespace.wait_for_cluster("rolling", workers=2)))
    tasks = HeldTasks(namespace, "rolling", 1, seconds=10)
    (busy,) = tasks.running()
    (idle,) = workers - {busy}

    evict_when_allowed(busy)
    for protected in (idle, name_of(namespace.head("rolling"))):
        with pytest.raises(CommandError, match="disruption budget"):
            evict(namespace, protected)
    tasks.release(busy)
    assert tasks.results() == [busy]

    evict_when_allowed(idle)
    assert workers.isdisjoint(map(name_of, namespace.wait_for_cluster("rolling", workers=2)))


@pytest.mark.slow
def test_a_suspension_waits_for_no_task_and_a_resumed_cluster_works(namespace):
    namespace.apply(rolling())
    namespace.wait_for_cluster("rolling", workers=2)
    HeldTasks(namespace, "rolling", 1).running()

    namespace.set_field("raycluster", "rolling", "/spec/suspend", True)
    namespace.kubectl("wait", "raycluster/rolling", "--for=condition=RayClusterSuspended", "--timeout=120s")
    assert namespace.find("pods") == []

    namespace.set_field("raycluster", "rolling", "/spec/suspend", False)
    namespace.wait_for_cluster("rolling", workers=2)
    assert_a_worker_runs_a_task(namespace, "rolling")


@pytest.mark.slow
def test_a_failing_set_up_command_starts_no_ray_until_an_update_mends_it(namespace):
    cluster = ray_cluster(upgradeStrategy={"type": "RollingUpdate"})
    container = cluster["spec"]["workerGroupSpecs"][0]["template"]["spec"]["containers"][0]
    container["args"] = ["echo setting up; (exit 3);"]
    namespace.apply(cluster)

    def blames_the_worker():
        message = condition(namespace.get("raycluster", "ray"), "Ready").get("message", "")
        assert re.search("ray-workers-worker-.*code 3", message), message
        return True

    wait_until("the status gives the exit code", blames_the_worker)
    assert namespace.kubectl("logs", name_of(namespace.workers("ray")[0])) == "setting up\n"

    container["args"] = ["export GREETING=hello"]
    namespace.apply(cluster)
    namespace.wait_for_cluster("ray", workers=1)
    greeting = "import os, ray; print(ray.get(ray.remote(lambda: os.environ['GREETING']).remote()))"
    assert namespace.python("ray", greeting) == "hello"
