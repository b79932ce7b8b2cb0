"""The dashboard, the alerts and Argo CD's checks, on what two real replicas export and write.

They share a file, and so a process, because they share the scene.
"""

import asyncio
import copy
import json
import math
import re
import uuid
from contextlib import ExitStack, aclosing

import pytest
import pytest_asyncio
import yaml

from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.prometheus import MONITORING, scraping
from raycontroller.kube.client import Client
from raycontroller.kube.credentials import Credentials
from raycontroller.reconcilers.pods import _DISRUPTIONS
from raycontroller.runtime.background import running
from tests.integration.config.argocd import compared_spec, health
from tests.integration.config.scene import KINDS, Scene
from tests.integration.reconcilers.rayservice.fleet import Fleet
from tests.integration.reconcilers.world import World, name_of, until
from tests.integration.test_process import command, free_port
from tests.specs import ray_cluster, worker_group

pytestmark = pytest.mark.asyncio(loop_scope="module")

DASHBOARD = json.loads((MONITORING / "dashboard.json").read_text())
GROUPS = yaml.safe_load((MONITORING / "rules.yaml").read_text())["spec"]["groups"]
RULES = {rule["alert"]: rule["expr"] for group in GROUPS for rule in group["rules"]}
SERVICE = {"namespace": "ray-system", "service_name": "kuberay-operator", "endpoint_port_name": "http"}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def scene(control_plane):
    namespace = f"test-{uuid.uuid4().hex[:8]}"
    control_plane.create_namespace(namespace)
    addresses = [f"127.0.0.1:{free_port()}" for _ in range(2)]
    # What discovery would say of Pods, which cannot have loopback addresses.
    found = {"targets": addresses, "labels": {f"__meta_kubernetes_{key}": SERVICE[key] for key in SERVICE}}
    with ExitStack() as stack:
        query = stack.enter_context(
            scraping(control_plane, f"127.0.0.1:{free_port()}", static_configs=[found])
        )
        scope = (f"--watch-namespace={namespace}", f"--leader-election-namespace={namespace}")
        for address in addresses:
            replica = command(control_plane.kubeconfig, *scope, f"--metrics-addr={address}")
            server = stack.enter_context(control_plane.serve(*replica))
        server.wait_until(lambda: server.log.read_text().count("Caches are filled") == 2)

        async with aclosing(Client(Credentials(control_plane.kubeconfig))) as client:
            world = World(client, namespace)
            scene = Scene(world, Fleet(world))
            scene.query = lambda expression: asyncio.to_thread(query, expression)
            async with running(scene.fleet.run()):
                await scene.build()
                yield scene
    control_plane.kubectl("delete", "namespace", namespace, "--wait=false")


async def has_data(scene, expression, labels=()):
    """Waits until it gives numbers with these labels, and so does each selector in it."""

    async def check():
        for selector in set(re.findall(r"\w+\{.*?\}", expression)):
            assert await scene.query(selector), selector
        found = await scene.query(expression)
        assert any(math.isfinite(float(each["value"][1])) for each in found), expression
        return all(set(labels) <= each["metric"].keys() for each in found)

    await until(check)


async def test_every_panel_has_data(scene):
    variables = {each["name"]: each["query"] for each in DASHBOARD["templating"]["list"]}
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variables["operator"]).groups()
    (operator,) = {each["metric"][label] for each in await until(lambda: scene.query(metric))}

    def filled_in(target):
        return target["expr"].replace("$operator", operator).replace("$__rate_interval", "2m")

    panels = {panel["title"]: panel["targets"] for panel in DASHBOARD["panels"] if panel["type"] != "row"}
    for targets in panels.values():
        for target in targets:
            await has_data(scene, filled_in(target), re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))

    async def counts_each_thing_once():
        counts = {"Leaders": 1, "Replicas up": 2, "RayJobs": 5, "RayServices": 8, "Services upgrading": 2}
        for title, count in counts.items():
            (shown,) = await scene.query(filled_in(panels[title][0]))
            assert (title, float(shown["value"][1])) == (title, count)
        return True

    await until(counts_each_thing_once)


async def test_every_alert_has_its_series_and_picks_the_resources_that_are_in_trouble(scene):
    for expression in RULES.values():
        for selector in re.findall(r"\w+\{.*?\}", expression):
            await has_data(scene, selector)

    async def picked(alert):
        found = [each["metric"] for each in await scene.query(RULES[alert])]
        assert all(each.get("namespace") == scene.world.namespace for each in found), (alert, found)
        # A service's cluster has a random suffix.
        return sorted(each["name"].partition("-")[0] for each in found)

    async def check():
        assert {alert: await picked(alert) for alert in RULES} == {
            "RayOperatorNoLeader": [],
            "RayOperatorReconcileErrors": [],
            "RayOperatorQueueBacklog": [],
            "RayClusterHeadStuck": ["booting", "down", "invalid", "starting", "unpullable", "upgrading"],
            "RayServiceDown": ["down"],
            "RayServiceNotReady": ["starting"],
            "RayServiceDegraded": ["degraded", "down"],
            "RayServiceUpgradeStuck": ["upgrading"],
            "RayServiceStalled": ["stalled"],
        }
        return True

    await until(check)


@pytest.fixture(scope="module")
def argocd(control_plane, scene):
    """Argo CD's settings, after the patch has been applied as the manual says."""
    config = ("configmap", "argocd-cm", "--namespace", scene.world.namespace)
    control_plane.kubectl("create", *config, "--from-literal=url=kept")
    control_plane.kubectl("patch", *config, "--patch-file", CHECKOUT / "config" / "argocd" / "argocd-cm.yaml")
    settings = json.loads(control_plane.kubectl("get", *config, "--output=json"))["data"]
    assert settings["url"] == "kept"
    return settings


async def test_argo_cd_tells_each_resource_s_health(scene, argocd):
    resources = {
        f"{kind.kind}/{name_of(each)}": {"kind": kind.kind, **each}
        for kind in KINDS
        for each in await scene.world.list(kind)
        if "ownerReferences" not in each["metadata"]
    }
    verdicts = {name: health(argocd, each) for name, each in resources.items()}
    wanted = {
        "Healthy": "RayCluster/up RayJob/succeeded RayService/ready RayCronJob/scheduled",
        "Progressing": "RayCluster/booting RayJob/running RayService/starting RayService/upgrading",
        "Suspended": "RayCluster/asleep RayCluster/paused RayJob/queued RayService/suspended "
        "RayService/held RayCronJob/suspended",
        "Degraded": "RayCluster/unpullable RayCluster/invalid RayJob/failed RayJob/stopped RayService/down "
        "RayService/degraded RayService/stalled RayCronJob/invalid",
    }
    assert {name: each["status"] for name, each in verdicts.items()} == {
        name: status for status, names in wanted.items() for name in names.split()
    }
    assert verdicts["RayCluster/unpullable"]["message"].startswith("ErrImagePull: Pod unpullable-head")

    for name in wanted["Healthy"].split():
        edited, new = copy.deepcopy(resources[name]), copy.deepcopy(resources[name])
        edited["metadata"]["generation"] += 1
        del new["status"]
        assert health(argocd, edited)["status"] == health(argocd, new)["status"] == "Progressing"

    ready = resources["RayCluster/up"]
    for strategy, status in {"RollingUpdate": "Progressing", "None": "Healthy"}.items():
        outdated = {
            "spec": {"upgradeStrategy": {"type": strategy}},
            "status": ready["status"] | {"outdatedPods": 2},
        }
        assert health(argocd, ready | outdated)["status"] == status
    waiting = {"conditions": [{"type": "Stalled", "status": "True", "reason": "WaitingForRedisCleanup"}]}
    assert health(argocd, ready | {"status": ready["status"] | waiting})["status"] == "Progressing"
    del ready["status"]["conditions"]
    assert health(argocd, ready)["status"] == "Healthy"


def unready(reason, *holding):
    conditions = [{"type": "Ready", "status": "False", "reason": reason}]
    conditions += [{"type": type_, "status": "True", "reason": type_} for type_ in holding]
    return {"observedGeneration": 1, "conditions": conditions}


def holding_edits(type_):
    held = {"type": "Stalled", "status": "True", "reason": "EditsHeld"}
    return {"observedGeneration": 1, "conditions": [{"type": type_, "status": "True", "reason": type_}, held]}


@pytest.mark.parametrize(
    ("kind", "status", "verdict"),
    [
        ("RayJob", {"jobDeploymentStatus": "ValidationFailed"}, "Degraded"),
        ("RayJob", {"jobDeploymentStatus": "Failed", "observedGeneration": 1}, "Degraded"),
        ("RayService", unready("ValidationFailed", "UpgradeInProgress"), "Degraded"),
        ("RayCluster", holding_edits("Ready"), "Healthy"),
        ("RayCluster", holding_edits("RayClusterSuspended"), "Suspended"),
        ("RayService", holding_edits("Ready"), "Healthy"),
        ("RayService", holding_edits("Degraded"), "Degraded"),
        *(("RayCluster", unready(reason), "Progressing") for reason in _DISRUPTIONS),
    ],
)
async def test_argo_cd_waits_only_for_what_time_can_mend(argocd, kind, status, verdict):
    resource = {"kind": kind, "metadata": {"generation": 1}, "status": status}
    assert health(argocd, resource)["status"] == verdict


async def test_argo_cd_ignores_what_the_autoscaler_writes_and_nothing_else(argocd):
    def differs(spec, group=None, edit=None):
        wanted = ray_cluster(workers=[worker_group("a"), worker_group("b")], **spec)
        live = ray_cluster(
            workers=[worker_group("a"), worker_group("b", **group or {})], **spec, **edit or {}
        )
        return compared_spec(argocd, wanted) != compared_spec(argocd, live)

    autoscaled, scaled = (
        {"enableInTreeAutoscaling": True},
        {"replicas": 4, "scaleStrategy": {"workersToDelete": ["x"]}},
    )
    assert not differs(autoscaled, scaled)
    assert differs(autoscaled, {"maxReplicas": 9})
    assert differs({}, {"replicas": 4})
    assert not differs({**autoscaled, "idleTerminationOptions": {}}, edit={"idleSuspend": True})
    assert differs(autoscaled, edit={"suspend": True})

    head_only = ray_cluster(**autoscaled)
    del head_only["spec"]["workerGroupSpecs"]
    assert compared_spec(argocd, head_only) == head_only["spec"]
