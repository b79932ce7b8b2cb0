"""Switching from KubeRay and back, on real Ray. See docs/migration.md.

Each test has a sandbox of its own, since it changes the CRDs. Between two `running` blocks no operator runs.
"""

import uuid

import pytest

from e2e.bench.contenders import DEFAULT as KUBERAY
from e2e.bench.contenders import OURS
from e2e.namespace import Namespace, condition, name_of, wait_until
from e2e.sandbox.sandbox import Sandbox
from e2e.scenarios.jobs import ray_job, status_of
from e2e.scenarios.manifests import cluster_spec, ray_cluster, worker_group
from e2e.scenarios.operators import Operators, peer_paths
from e2e.scenarios.serving.service import ACTIVE, Service, ray_service, serve_config
from e2e.scenarios.tasks import HeldTasks

pytestmark = [pytest.mark.peer, pytest.mark.timeout(900)]

TOKEN = {"authOptions": {"mode": "token"}}
RECREATE = {"upgradeStrategy": {"type": "Recreate"}}
GROUP = "/spec/workerGroupSpecs/0"
COUNTS_ITS_RUNS = "sh -c 'echo run >> /tmp/runs; until test -e /tmp/end; do sleep 1; done'"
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


def lives(namespace, selector="ray.io/cluster"):
    """What changes when a Pod is replaced or deleted, or one of its containers restarts."""
    return {
        (pod["metadata"]["uid"], each["name"], each["restartCount"])
        for pod in namespace.find("pods", selector)
        for each in pod["status"].get("containerStatuses", ())
        if "deletionTimestamp" not in pod["metadata"]
    }


def taken_over(namespace, cluster, by):
    """Waits for that operator's status. Only ours has conditions that name a generation."""

    def reported():
        found = namespace.get("raycluster", cluster)
        seen = condition(found, "HeadPodReady").get("observedGeneration")
        return seen == (found["metadata"]["generation"] if by == OURS else None) and found

    return wait_until(f"{by} has reported on {cluster}", reported)


def held(namespace, cluster):
    stalled = condition(taken_over(namespace, cluster, OURS), "Stalled")
    return stalled["message"] if stalled.get("reason") == "EditsHeld" else ""


def assert_workers_have_joined(namespace, cluster, workers):
    namespace.wait_for_cluster(cluster, workers=workers)
    assert namespace.python(cluster, ALIVE).splitlines()[-1] == str(1 + workers)


def test_an_autoscaled_cluster_keeps_its_pods_count_and_token(operators, namespace):
    def replicas(by):
        return taken_over(namespace, "ray", by)["spec"]["workerGroupSpecs"][0]["replicas"]

    options = {"enableInTreeAutoscaling": True, "autoscalerOptions": {"idleTimeoutSeconds": 900}}
    with operators.running(KUBERAY):
        namespace.apply(ray_cluster(workers=0, **options, **TOKEN, **RECREATE))
        namespace.wait_for_cluster("ray", workers=0)
        task = HeldTasks(namespace, "ray", 1)
        busy = task.running()
        namespace.wait_for_cluster("ray", workers=1)
    before = lives(namespace)

    with operators.running(OURS):
        assert (replicas(OURS), lives(namespace)) == (1, before)
        task.release(*busy)
        assert task.results() == busy
        namespace.set_field("raycluster", "ray", f"{GROUP}/minReplicas", 2)
        assert_workers_have_joined(namespace, "ray", 2)
        operators.upgrade_crds()
    assert before < lives(namespace)
    before = lives(namespace)

    for contender in (OURS, KUBERAY):
        with operators.running(contender):
            assert replicas(contender) >= 1
            assert_workers_have_joined(namespace, "ray", 2)
            assert lives(namespace) == before


def test_under_recreate_only_the_cluster_that_was_edited_in_the_switch_restarts(operators, namespace):
    with operators.running(KUBERAY):
        for name in ("scaled", "edited"):
            cluster = ray_cluster(name, workers=0, **RECREATE)
            for group in (cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]):
                group["template"]["spec"]["containers"][0]["env"] = [
                    {"name": "RAY_AUTH_MODE", "value": "disabled"}
                ]
            namespace.apply(cluster)
        for name in ("scaled", "edited"):
            namespace.wait_for_cluster(name, workers=0)
    kept, old = lives(namespace, "ray.io/cluster=scaled"), name_of(namespace.head("edited"))
    namespace.set_field("raycluster", "scaled", f"{GROUP}/replicas", 1)
    variable = "/spec/headGroupSpec/template/spec/containers/0/env/-"
    namespace.set_field("raycluster", "edited", variable, {"name": "EDITED", "value": "yes"})

    with operators.running(OURS):
        wait_until("the head is replaced", lambda: name_of(namespace.head("edited")) != old)
        namespace.wait_for_cluster("edited", workers=0)
        assert namespace.python("edited", "import os; print(os.environ['EDITED'])") == "yes"
        assert_workers_have_joined(namespace, "scaled", 1)
        operators.upgrade_crds()
    assert kept < (before := lives(namespace))

    for contender in (OURS, KUBERAY):
        with operators.running(contender):
            for name in ("scaled", "edited"):
                taken_over(namespace, name, contender)
            assert_workers_have_joined(namespace, "scaled", 1)
            assert lives(namespace) == before


def test_edits_that_kuberay_had_ignored_wait_for_the_next(operators, namespace):
    def stored(name):
        return namespace.get("raycluster", name)

    cluster = ray_cluster(workers=0, **TOKEN)
    cluster["spec"]["workerGroupSpecs"].append(worker_group("old"))
    with operators.running(KUBERAY):
        namespace.apply(cluster, ray_cluster("asleep", workers=0, suspend=True, **TOKEN))
        namespace.wait_for_cluster("ray", workers=1)
        wait_until(
            "it is suspended",
            lambda: condition(stored("asleep"), "RayClusterSuspended").get("status") == "True",
        )
        namespace.apply(ray_cluster(workers=0, **TOKEN), ray_cluster("asleep", workers=0, **TOKEN))
        wait_until("KubeRay has seen it", lambda: not stored("ray")["status"].get("desiredWorkerReplicas"))
    before = lives(namespace)

    with operators.running(OURS):
        assert held(namespace, "ray").endswith("the removal of group old")
        assert held(namespace, "asleep").endswith("the removal of spec.suspend")
        operators.upgrade_crds()
    with operators.running(OURS):
        namespace.set_field("raycluster", "asleep", "/spec/suspend", False)
        namespace.wait_for_cluster("asleep", workers=0)
        assert held(namespace, "ray")
        assert lives(namespace, "ray.io/cluster=ray") == before
        namespace.set_field("raycluster", "ray", f"{GROUP}/maxReplicas", 4)
        namespace.wait_for_cluster("ray", workers=0)
        assert not held(namespace, "ray")


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode", "SidecarMode", "InteractiveMode"])
@pytest.mark.parametrize("order", [(KUBERAY, OURS), (KUBERAY, OURS, KUBERAY), (OURS, KUBERAY)], ids="-".join)
def test_a_running_job_runs_once_and_completes(operators, namespace, order, mode):
    def on_head(script):
        head = name_of(namespace.head(cluster))
        return namespace.kubectl("exec", head, "-c", "ray-head", "--", "bash", "-c", script)

    job = ray_job(
        "job", COUNTS_ITS_RUNS, submissionMode=mode, rayClusterSpec=cluster_spec(workers=0, **TOKEN)
    )
    first, *between, last = order
    with operators.running(first):
        if mode == "InteractiveMode":
            del job["spec"]["entrypoint"]
        namespace.apply(job)
        if mode == "InteractiveMode":
            cluster = status_of(namespace, "job", jobDeploymentStatus="Waiting")["rayClusterName"]
            address = "--address http://127.0.0.1:8265"
            on_head(f"ray job submit {address} --no-wait --submission-id mine -- {COUNTS_ITS_RUNS}")
            namespace.set_field("rayjob", "job", "/spec/jobId", "mine")
        cluster = status_of(namespace, "job", jobStatus="RUNNING")["rayClusterName"]
    before = lives(namespace)

    for contender in between:
        with operators.running(contender):
            status_of(
                namespace, "job", observedGeneration=namespace.get("rayjob", "job")["metadata"]["generation"]
            )
            taken_over(namespace, cluster, contender)
            operators.upgrade_crds()
    with operators.running(last):
        taken_over(namespace, cluster, last)
        on_head("touch /tmp/end")
        status = status_of(namespace, "job", jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
    assert (status["rayClusterName"], on_head("cat /tmp/runs"), lives(namespace)) == (
        cluster,
        "run\n",
        before,
    )


def test_a_service_under_load_loses_no_request_and_holds_its_lowered_bound(operators, namespace):
    manifest = ray_service(serve_config(), workers=1)
    manifest["spec"]["rayClusterConfig"] |= TOKEN
    bound = "/spec/rayClusterConfig/workerGroupSpecs/0/maxReplicas"

    def most():
        return namespace.get("raycluster", cluster)["spec"]["workerGroupSpecs"][0]["maxReplicas"]

    with operators.running(KUBERAY):
        service = Service.create(namespace, manifest)
        service.condition("Ready")
        cluster = service.cluster(ACTIVE)
        namespace.set_field("rayservice", service.name, bound, 3)
        service.condition("Ready")
    before = lives(namespace)

    with service.under_load() as load:
        with operators.running(OURS):
            stalled = service.condition("Stalled", reason="EditsHeld")
            assert stalled["message"].endswith("maxReplicas of group workers from 5 to 3")
            operators.upgrade_crds()
            load.reaches()
        with operators.running(OURS):
            load.reaches()
            assert most() == 5
            service.patch(rayClusterDeletionDelaySeconds=2)
            wait_until("the bound is applied", lambda: most() == 3)
        assert_kuberay_takes_back(operators, service, load)
    assert (service.only_cluster(), lives(namespace)) == (cluster, before)


def test_a_service_that_we_created_goes_back_under_load(operators, namespace):
    with operators.running(OURS):
        service = Service.create(namespace, ray_service(serve_config(), workers=1))
        service.condition("Ready")
    cluster, before = service.cluster(ACTIVE), lives(namespace)
    with service.under_load() as load:
        service.patch(rayClusterConfig=TOKEN)
        assert_kuberay_takes_back(operators, service, load)
    assert (service.only_cluster(), lives(namespace)) == (cluster, before)


def assert_kuberay_takes_back(operators, service, load):
    def version():
        cluster = service.namespace.get("raycluster", service.cluster(ACTIVE))
        return cluster["metadata"]["annotations"]["ray.io/kuberay-version"]

    with operators.running(KUBERAY):
        wait_until("KubeRay has stamped the cluster", lambda: version().startswith("v"))
        # Only an operator that Ray lets in can deliver this.
        service.patch(serveConfigV2=serve_config(deployment={"user_config": {"threshold": 7}}))
        load.reaches(threshold=7)


def test_one_namespace_switches_and_goes_back_with_a_cluster_that_we_created(operators, sandbox, namespace):
    staying = Namespace(sandbox, "staying")
    sandbox.create_namespace(staying.name)
    with operators.running(KUBERAY, only=staying.name):
        staying.apply(ray_cluster(workers=0, **TOKEN))
        with operators.running(OURS, only=namespace.name):
            namespace.apply(ray_cluster(workers=0, **RECREATE))
            for each in (staying, namespace):
                each.wait_for_cluster("ray", workers=0)
        assert condition(staying.get("raycluster", "ray"), "Ready") == {}
    before, untouched = lives(namespace), lives(staying)

    namespace.set_field("raycluster", "ray", "/spec/authOptions", TOKEN["authOptions"])
    with operators.running(KUBERAY):
        taken_over(namespace, "ray", KUBERAY)
        namespace.set_field("raycluster", "ray", f"{GROUP}/replicas", 1)
        assert_workers_have_joined(namespace, "ray", 1)
    assert before < lives(namespace)
    assert lives(staying) == untouched
