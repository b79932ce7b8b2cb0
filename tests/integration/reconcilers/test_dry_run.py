"""`raycontroller run --dry-run` as a process, on what an operator left behind."""

import base64
import json
import signal
import sys
from contextlib import contextmanager

from e2e.sandbox.processes import Server
from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_CRON_JOBS, RAY_JOBS, RAY_SERVICES
from raycontroller.kube.resources import EVENTS, JOBS, LEASES, PODS, SECRETS, SERVICES
from raycontroller.runtime.background import running
from tests.integration.reconcilers.raycronjob.conftest import Cron
from tests.integration.reconcilers.rayservice.conftest import Demo
from tests.integration.reconcilers.rayservice.fleet import Fleet
from tests.integration.reconcilers.world import label, name_of, until
from tests.integration.test_process import command, refusal
from tests.job_specs import ray_job
from tests.service_specs import application
from tests.specs import ray_cluster, worker_group

KINDS = (RAY_CLUSTERS, RAY_CRON_JOBS, RAY_JOBS, RAY_SERVICES, EVENTS, JOBS, LEASES, PODS, SECRETS, SERVICES)
# The real command, but for its rest between rehearsals.
HASTY = (
    "from raycontroller.runtime import dry_run; dry_run.REST_SECONDS = 0.3; "
    "from raycontroller.cli.main import main; main()"
)


@contextmanager
def dry_run(kubeconfig, namespace, log):
    scope = (f"--watch-namespace={namespace}", f"--leader-election-namespace={namespace}")
    server = Server(sys.executable, "-c", HASTY, *command(kubeconfig, "--dry-run", *scope)[1:], log=log)
    try:
        yield
    finally:
        server.stop(signal.SIGTERM)
    assert server.process.returncode == 0, log.read_text()


def lines(log):
    """The last one may be unfinished."""
    return [json.loads(line) for line in log.read_text().split("\n")[:-1]]


async def reported(log, resource, message):
    def matching():
        return [line for line in lines(log) if (line.get("resource"), line["msg"]) == (resource, message)]

    return (await until(matching))[0]


async def versions(world):
    """Kubernetes' own controllers record Events too."""
    return {
        (kind.kind, name_of(each)): each["metadata"]["resourceVersion"]
        for kind in KINDS
        for each in await world.list(kind)
        if kind != EVENTS or each.get("reportingController", "").startswith("ray")
    }


def writes_to_ray(fleet):
    return [each[:2] for ray in fleet.rays.values() for each in ray.dashboard.requests if each[0] != "GET"]


async def leave_work_behind(world, operator, fleet):
    """Returns the names of the service's cluster and of the job that a tick is due for."""
    service, cron = Demo(world, fleet), Cron(world)
    await world.create(RAY_CLUSTERS, ray_cluster("old", workers=[worker_group(replicas=2)]))
    await world.create(RAY_CLUSTERS, ray_cluster("held", suspend=True))
    await world.create(RAY_JOBS, ray_job("running", submissionMode="HTTPMode"))
    serving = await service.run()
    await world.where(RAY_JOBS, "running", lambda job: job["status"]["jobStatus"] == "RUNNING")
    stopped = await world.where(RAY_CLUSTERS, "held", lambda it: it["status"]["state"] == "suspended")
    await operator.settle()
    await operator.stop()

    await world.patch(SERVICES, "old-head-svc", {"spec": {"selector": {"stray": "label"}}})
    await world.set(RAY_CLUSTERS, "old", "/spec/workerGroupSpecs/0/replicas", 1)
    await world.patch(RAY_CLUSTERS, "held", {"spec": {"suspend": None}})
    theirs = [each | {"observedGeneration": None} for each in stopped["status"]["conditions"]]
    await world.patch(RAY_CLUSTERS, "held", {"status": {"conditions": theirs}}, "status")
    await world.delete(RAY_JOBS, "running")
    await world.create(RAY_JOBS, ray_job("new"))
    # As KubeRay stamps it. Until that is replaced, the cluster looks due for an upgrade.
    stamps = {labels.OPERATOR_VERSION: "v1.7.0", labels.PODS_HASH: "THEIRS"}
    await world.patch(RAY_CLUSTERS, serving, {"metadata": {"annotations": stamps}})
    await service.deploy(application("models:new"))
    await cron.create()
    return serving, await cron.tick()


async def test_every_kind_is_reported_and_nothing_is_written_though_all_is_allowed(
    control_plane, namespace, world, operator, tmp_path
):
    fleet, log = Fleet(world), tmp_path / "log"
    async with running(fleet.run()):
        serving, tick = await leave_work_behind(world, operator, fleet)
        before = await versions(world), writes_to_ray(fleet)
        with dry_run(control_plane.kubeconfig, namespace, log):
            repair = await reported(log, f"RayCluster {namespace}/old", "Would update Service old-head-svc")
            await reported(log, f"RayCluster {namespace}/old", "Would record Event DeletedWorkerPod")
            hold = await reported(log, f"RayCluster {namespace}/held", "Would set condition Stalled")
            await reported(log, f"RayJob {namespace}/new", "Would create RayCluster new-*****")
            await reported(log, f"RayJob {namespace}/running", "Would send Ray stop")
            await reported(log, f"RayService {namespace}/demo", f"Would update RayCluster {serving}")
            await reported(log, f"RayService {namespace}/demo", "Would send Ray deploy")
            await reported(log, f"RayCronJob {namespace}/demo", f"Would create RayJob {tick}")
        assert (await versions(world), writes_to_ray(fleet)) == before

    assert repair["fields"] == ["spec.selector.stray"]
    assert hold["note"].startswith("EditsHeld")
    assert "spec.suspend" in hold["note"]
    assert [line for line in lines(log) if line["level"] == "error"] == []
    (deletion,) = [line for line in lines(log) if line.get("verb") == "delete"]
    assert (deletion["level"], deletion["kind"]) == ("warn", "Pod")
    assert label(await world.get(PODS, deletion["name"]), labels.GROUP) == "workers"
    created = [line["name"] for line in lines(log) if line.get("verb") == "create"]
    assert sorted(created) == [tick, "new-*****"]
    token = (await world.get(SECRETS, "old"))["data"]["auth_token"]
    assert token not in log.read_text()
    assert base64.b64decode(token).decode() not in log.read_text()


async def test_the_right_to_read_is_enough(control_plane, namespace, world, tmp_path):
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "reader", "namespace": namespace},
        "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}],
    }
    control_plane.kubectl("create", "-f", "-", input=json.dumps(role))
    binding = ("reader", "--role=reader", f"--serviceaccount={namespace}:default")
    control_plane.kubectl("create", "rolebinding", "-n", namespace, *binding)
    await world.create(RAY_CLUSTERS, ray_cluster(workers=[worker_group(replicas=3)]))

    log, cluster = tmp_path / "log", f"RayCluster {namespace}/demo"
    with dry_run(control_plane.service_account_kubeconfig(namespace, "default"), namespace, log):
        await reported(log, cluster, "Would create Secret demo")
        workers = await reported(log, cluster, "Would create Pod demo-workers-worker-*****")
    assert workers["count"] == 3
    assert "error" not in {line["level"] for line in lines(log)}


def test_without_the_right_to_read_it_gives_one_line(control_plane, namespace):
    kubeconfig = control_plane.service_account_kubeconfig(namespace, "default")
    assert "is forbidden" in refusal(kubeconfig, "--dry-run")
