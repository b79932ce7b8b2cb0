"""Switching from KubeRay and back, on real Ray, by the steps of docs/migration.md.

Each test has a sandbox of its own, since it changes the CRDs. Between two `running` blocks no operator runs.
"""

import uuid
from contextlib import ExitStack

import pytest

from e2e.bench.contenders import DEFAULT as KUBERAY
from e2e.bench.contenders import OURS
from e2e.namespace import Namespace, condition, name_of, wait_until
from e2e.sandbox.sandbox import Sandbox
from e2e.scenarios.jobs import ray_job, status_of
from e2e.scenarios.manifests import cluster_spec, ray_cluster, worker_group
from e2e.scenarios.operators import Operators, peer_paths
from e2e.scenarios.serving.service import ACTIVE, Service, ray_service, serve_config
from e2e.scenarios.storage import start_redis, storage_namespaces
from e2e.scenarios.tasks import HeldTasks

pytestmark = [pytest.mark.peer, pytest.mark.timeout(900)]

TOKEN = {"authOptions": {"mode": "token"}}
RECREATE = {"upgradeStrategy": {"type": "Recreate"}}
GROUP = "/spec/workerGroupSpecs/0"
ALIVE = """
    import ray
    ray.init(logging_level="error", log_to_driver=False)
    print(sum(node["Alive"] for node in ray.nodes()))
"""


@pytest.fixture
def sandbox(root):
    peer_paths()
    with Sandbox(f"switch-{uuid.uuid4().hex[:8]}") as fresh:
        yield fresh


@pytest.fixture
def operators(sandbox):
    return Operators(sandbox)


@pytest.fixture
def staying(sandbox, operators):
    """A namespace that KubeRay keeps, with a suspended cluster. `operators` brings the CRDs."""
    kept = Namespace(sandbox, "staying")
    sandbox.create_namespace(kept.name)
    kept.apply(ray_cluster(suspend=True, **TOKEN))
    return kept


def lives(namespace, selector="ray.io/cluster"):
    """What changes when a Pod is replaced or deleted, or one of its containers restarts."""
    return {
        (pod["metadata"]["uid"], each["name"], each["restartCount"])
        for pod in namespace.find("pods", selector)
        for each in pod["status"].get("containerStatuses", ())
        if "deletionTimestamp" not in pod["metadata"]
    }


def taken_over(namespace, by):
    """Waits for that operator's status on every cluster. Only ours gives a condition a generation."""

    def is_reported(cluster):
        seen = condition(cluster, "HeadPodReady").get("observedGeneration")
        return seen == (cluster["metadata"]["generation"] if by == OURS else None)

    wait_until(f"{by} has reported", lambda: all(map(is_reported, namespace.find("rayclusters"))))


def remove_our_hashes(namespace):
    namespace.kubectl("annotate", "pods", "--selector=ray.io/cluster", "ray.io/template-hash-")


def assert_workers_have_joined(namespace, cluster, workers):
    namespace.wait_for_cluster(cluster, workers=workers)
    assert namespace.python(cluster, ALIVE).splitlines()[-1] == str(1 + workers)


class Jobs:
    """A RayJob in each of these modes, named after it. Each counts its runs, and waits to be let go."""

    def __init__(self, namespace, *modes, **fields):
        self._namespace, self.clusters = namespace, {}
        namespace.apply(*(self._job(mode, **fields) for mode in modes))
        for mode in modes:
            self.clusters[mode] = wait_until("it has a cluster", lambda mode=mode: self._cluster_of(mode))
            if mode == "InteractiveMode":
                status_of(namespace, mode.lower(), jobDeploymentStatus="Waiting")
                submit = "ray job submit --address http://127.0.0.1:8265 --no-wait --submission-id mine"
                self._on_head(mode, f"{submit} -- {self._entrypoint(mode)}")
                namespace.set_field("rayjob", mode.lower(), "/spec/jobId", "mine")
            status_of(namespace, mode.lower(), jobStatus="RUNNING")

    def assert_each_completes_its_only_run(self):
        for mode, cluster in self.clusters.items():
            self._on_head(mode, "touch /tmp/end")
            status_of(self._namespace, mode.lower(), jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
            assert (self._cluster_of(mode), self._on_head(mode, f"cat /tmp/{mode}")) == (cluster, "run\n")

    def _entrypoint(self, mode):
        return f"sh -c 'echo run >> /tmp/{mode}; until test -e /tmp/end; do sleep 1; done'"

    def _job(self, mode, **fields):
        entrypoint = "" if mode == "InteractiveMode" else self._entrypoint(mode)
        return ray_job(mode.lower(), entrypoint, submissionMode=mode, **fields)

    def _cluster_of(self, mode):
        return self._namespace.get("rayjob", mode.lower()).get("status", {}).get("rayClusterName")

    def _on_head(self, mode, script):
        head = name_of(self._namespace.head(self.clusters[mode]))
        return self._namespace.kubectl("exec", head, "-c", "ray-head", "--", "bash", "-c", script)


def assert_kuberay_runs(service, load):
    taken_over(service.namespace, KUBERAY)
    # Only an operator that Ray lets in can deliver this.
    service.patch(serveConfigV2=serve_config(deployment={"user_config": {"threshold": 7}}))
    load.reaches(threshold=7)


def test_running_jobs_and_a_service_under_load_come_over(operators, namespace):
    manifest = ray_service(serve_config())
    manifest["spec"]["rayClusterConfig"] |= TOKEN

    def most():
        return namespace.get("raycluster", cluster)["spec"]["workerGroupSpecs"][0]["maxReplicas"]

    with operators.running(KUBERAY):
        service = Service.create(namespace, manifest)
        service.condition("Ready", timeout=400)
        jobs = Jobs(namespace, "K8sJobMode", "HTTPMode", on=service.cluster(ACTIVE))
        namespace.set_field(
            "rayservice", service.name, "/spec/rayClusterConfig/workerGroupSpecs/0/maxReplicas", 3
        )
        service.condition("Ready")
    cluster, before = service.cluster(ACTIVE), lives(namespace)

    with service.under_load() as load:
        with operators.running(OURS):
            taken_over(namespace, OURS)
            stalled = service.condition("Stalled", reason="EditsHeld")
            assert stalled["message"].endswith("maxReplicas of group workers from 5 to 3")
            operators.upgrade_crds()
        with operators.running(OURS):
            jobs.assert_each_completes_its_only_run()
            assert most() == 5
            service.patch(rayClusterDeletionDelaySeconds=2)
            wait_until("the bound is applied", lambda: most() == 3)
        remove_our_hashes(namespace)
        with operators.running(KUBERAY):
            assert_kuberay_runs(service, load)
    print(load.summary("new"))
    assert (service.cluster(ACTIVE), lives(namespace)) == (cluster, before)


@pytest.mark.parametrize("mode", ["K8sJobMode", "SidecarMode", "InteractiveMode"])
def test_a_job_on_a_cluster_of_its_own_runs_once(operators, namespace, mode):
    with operators.running(KUBERAY):
        jobs = Jobs(namespace, mode, rayClusterSpec=cluster_spec(workers=0, **TOKEN))
    before = lives(namespace)
    with operators.running(OURS):
        taken_over(namespace, OURS)
        jobs.assert_each_completes_its_only_run()
    assert lives(namespace) == before


def test_in_a_rolling_swap_of_the_image_we_wait_for_kuberays_lease(operators, namespace):
    with ExitStack() as until_the_end:
        with operators.running(KUBERAY):
            log = until_the_end.enter_context(operators.running(OURS, stands_by=True))
            wait_until("it stands by", lambda: "Waiting for the Lease" in log.read_text())
            namespace.apply(ray_cluster("ray", workers=1, **TOKEN))
            namespace.wait_for_cluster("ray", workers=1)
            assert "Acquired the Lease" not in log.read_text()
            before = lives(namespace)
        taken_over(namespace, OURS)
        assert_workers_have_joined(namespace, "ray", 1)
    assert lives(namespace) == before


def test_of_the_clusters_only_one_that_was_edited_in_the_switch_restarts(operators, namespace):
    def stored(name):
        return namespace.get("raycluster", name)

    autoscaled = {"enableInTreeAutoscaling": True, "autoscalerOptions": {"idleTimeoutSeconds": 900}}
    with operators.running(KUBERAY):
        namespace.apply(
            ray_cluster("ray", workers=0, **autoscaled, **TOKEN, **RECREATE),
            ray_cluster("edited", workers=0, **TOKEN, **RECREATE),
            ray_cluster("asleep", workers=0, suspend=True, **TOKEN),
        )
        namespace.wait_for_cluster("ray", workers=0)
        task = HeldTasks(namespace, "ray", 1)
        namespace.wait_for_cluster("ray", workers=1)
        busy = task.running()
        namespace.wait_for_cluster("edited", workers=0)
        namespace.apply(ray_cluster("asleep", workers=0, **TOKEN))
    kept, old = lives(namespace, "ray.io/cluster=ray"), name_of(namespace.head("edited"))
    namespace.set_field("raycluster", "ray", f"{GROUP}/maxReplicas", 4)
    variables = "/spec/headGroupSpec/template/spec/containers/0/env"
    namespace.set_field("raycluster", "edited", variables, [{"name": "EDITED", "value": "yes"}])

    with operators.running(OURS):
        taken_over(namespace, OURS)
        assert condition(stored("asleep"), "Stalled")["message"].endswith("the removal of spec.suspend")
        task.release(*busy)
        assert task.results() == busy
        assert stored("ray")["spec"]["workerGroupSpecs"][0]["replicas"] == 1
        namespace.set_field("raycluster", "ray", f"{GROUP}/minReplicas", 2)
        operators.upgrade_crds()
        assert_workers_have_joined(namespace, "ray", 2)
        wait_until("the head is replaced", lambda: name_of(namespace.head("edited")) != old)
        namespace.wait_for_cluster("edited", workers=0)
        assert namespace.python("edited", "import os; print(os.environ['EDITED'])") == "yes"
    assert kept < (before := lives(namespace))

    remove_our_hashes(namespace)
    for contender in (KUBERAY, OURS):
        with operators.running(contender):
            taken_over(namespace, contender)
            assert_workers_have_joined(namespace, "ray", 2)
            assert lives(namespace) == before
    assert namespace.find("pods", "ray.io/cluster=asleep") == []


def test_one_namespace_comes_over_after_a_dry_run(operators, staying, namespace):
    def versions():
        return [each["metadata"]["resourceVersion"] for each in namespace.find("rayclusters,services")]

    # The head has no CPU, so the autoscaler must add a worker for the replica.
    autoscaled = cluster_spec(workers=0, enableInTreeAutoscaling=True, **TOKEN)
    with operators.running(KUBERAY, only=f"{staying.name},{namespace.name}"):
        service = Service.create(namespace, ray_service(serve_config(), rayClusterConfig=autoscaled))
        service.condition("Ready", timeout=400)
        cluster = service.cluster(ACTIVE)
        namespace.wait_for_cluster(cluster, workers=1)
        namespace.apply(ray_cluster(**TOKEN))
        namespace.wait_for_cluster("ray", workers=1)
        namespace.set_field("raycluster", "ray", "/spec/workerGroupSpecs", [worker_group("other", 0)])
        wait_until(
            "KubeRay has seen that",
            lambda: not namespace.get("raycluster", "ray")["status"].get("desiredWorkerReplicas"),
        )
        before, stored = lives(namespace), versions()
        with operators.running(OURS, "--dry-run", only=namespace.name) as log:
            wait_until("it reports the hold", lambda: "the removal of group workers" in log.read_text())
        assert versions() == stored

    with (
        service.under_load() as load,
        operators.running(KUBERAY, only=staying.name),
        operators.running(OURS, only=namespace.name),
    ):
        taken_over(namespace, OURS)
        service.patch(serveConfigV2=serve_config(deployment={"user_config": {"threshold": 7}}))
        load.reaches(threshold=7)
        taken_over(staying, KUBERAY)
    print(load.summary("new"))
    held = condition(namespace.get("raycluster", "ray"), "Stalled")["message"]
    assert held.endswith("the removal of group workers")
    assert namespace.get("raycluster", cluster)["spec"]["workerGroupSpecs"][0]["replicas"] == 1
    assert (service.cluster(ACTIVE), lives(namespace)) == (cluster, before)


def test_what_we_created_in_one_namespace_goes_back(operators, staying, namespace):
    with operators.running(KUBERAY, only=staying.name), operators.running(OURS, only=namespace.name):
        service = Service.create(namespace, ray_service(serve_config()))
        jobs = Jobs(namespace, "K8sJobMode", rayClusterSpec=cluster_spec(workers=0))
        service.condition("Ready")
        taken_over(namespace, OURS)
    theirs = staying.get("raycluster", "ray")
    assert (theirs["status"]["state"], condition(theirs, "Ready")) == ("suspended", {})
    cluster, before = service.cluster(ACTIVE), lives(namespace)

    with service.under_load() as load:
        remove_our_hashes(namespace)
        service.patch(rayClusterConfig=TOKEN)
        namespace.set_field("rayjob", "k8sjobmode", "/spec/rayClusterSpec/authOptions", {"mode": "token"})
        namespace.set_field("raycluster", jobs.clusters["K8sJobMode"], "/spec/authOptions", {"mode": "token"})
        with operators.running(KUBERAY):
            namespace.set_field("raycluster", jobs.clusters["K8sJobMode"], f"{GROUP}/replicas", 1)
            assert_kuberay_runs(service, load)
            jobs.assert_each_completes_its_only_run()
            assert_workers_have_joined(namespace, jobs.clusters["K8sJobMode"], 1)
    print(load.summary("new"))
    assert service.cluster(ACTIVE) == cluster
    assert before < lives(namespace)


def test_an_upgraded_service_goes_back_with_its_autoscaled_count_and_its_state_in_redis(operators, namespace):
    def active_spec():
        return namespace.get("raycluster", cluster)["spec"]

    storage = {"redisAddress": "redis:6379", "externalStorageNamespace": "models"}
    # The head has no CPU, so the autoscaler must add a worker for the replica.
    spec = cluster_spec(workers=0, enableInTreeAutoscaling=True, gcsFaultToleranceOptions=storage)
    start_redis(namespace)
    with operators.running(OURS):
        service = Service.create(namespace, ray_service(serve_config(), rayClusterConfig=spec))
        service.condition("Ready", timeout=400)
        first = service.cluster(ACTIVE)
        service.upgrade(1)
        cluster = service.cluster(ACTIVE, other_than=first)
        service.only_cluster()
    derived = active_spec()["gcsFaultToleranceOptions"]["externalStorageNamespace"]
    count, before = active_spec()["workerGroupSpecs"][0]["replicas"], lives(namespace)
    assert (derived, count) == (f"models-{cluster}", 1)

    with service.under_load() as load:
        remove_our_hashes(namespace)
        own_storage = {"gcsFaultToleranceOptions": {"externalStorageNamespace": derived}}
        service.patch(rayClusterConfig=TOKEN | own_storage)
        namespace.set_field(
            "rayservice", service.name, "/spec/rayClusterConfig/workerGroupSpecs/0/replicas", count
        )
        with operators.running(KUBERAY):
            assert_kuberay_runs(service, load)
    print(load.summary("new"))
    assert (active_spec()["workerGroupSpecs"][0]["replicas"], lives(namespace)) == (count, before)

    workers = lives(namespace, "ray.io/node-type=worker")
    with operators.running(KUBERAY):
        namespace.kubectl("delete", "pod", name_of(namespace.head(cluster)), "--grace-period=1")
        namespace.wait_for_cluster(cluster, workers=count)
        assert service.ask()["threshold"] == 7
    assert (service.cluster(ACTIVE), storage_namespaces(namespace)) == (cluster, {derived})
    assert lives(namespace, "ray.io/node-type=worker") == workers
