"""Taking over clusters in the shape in which KubeRay leaves them."""

import json
from functools import partial

import pytest

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.resources import PODS, SERVICES
from raycontroller.manifests.hashes import TEMPLATE_HASH
from raycontroller.manifests.metadata import VERSION_STAMP
from tests.integration.reconcilers.world import name_of, names
from tests.specs import env, worker_group

KUBERAYS_HEAD = {labels.OPERATOR_VERSION: "v1.7.0", labels.RECREATE_HASH: "ABC"}


@pytest.fixture
def hand_over(demo, world, operator):
    async def as_kuberays(*ignored, **reported):
        """Stops the operator, and makes the edits that KubeRay is to have seen."""
        await operator.stop()
        for path, value in ignored:
            await demo.set(path, value)
        for pod in await demo.pods():
            stamps = {TEMPLATE_HASH: None} | (KUBERAYS_HEAD if "-head-" in name_of(pod) else {})
            await world.patch(PODS, name_of(pod), {"metadata": {"annotations": stamps}})
        found = await demo.get()
        conditions = [
            {key: value for key, value in each.items() if key != "observedGeneration"}
            for each in found["status"]["conditions"]
            if each["type"] != "Ready"
        ]
        status = {"conditions": conditions, "observedGeneration": found["metadata"]["generation"], **reported}
        await world.patch(RAY_CLUSTERS, demo.name, {"status": status}, "status")

    return as_kuberays


async def test_ignored_edits_outlast_a_restart_and_the_autoscaler_until_the_next_edit(
    demo, world, operator, hand_over
):
    groups = [worker_group(maxReplicas=5), worker_group("old", maxReplicas=5)]
    await demo.run(workers=groups, enableInTreeAutoscaling=True)
    ignored = ("/spec/workerGroupSpecs", groups[:1]), ("/spec/headGroupSpec/serviceType", "NodePort")
    await hand_over(*ignored, maxWorkerReplicas=5)
    await demo.set_group("replicas", 2)
    await operator.start()
    held = await demo.condition("Stalled", reason="EditsHeld")
    assert held["message"].endswith("the removal of group old, a change to Service demo-head-svc")

    await operator.start()
    await demo.set_group("replicas", 3)
    await demo.workers(3)
    await demo.condition("Stalled", reason="EditsHeld")
    assert len(await demo.pods(group="old")) == 1
    assert (await world.get(SERVICES, "demo-head-svc"))["spec"]["clusterIP"] == "None"

    await demo.set_group("maxReplicas", 4)
    await demo.pods(0, group="old")
    await world.where(SERVICES, "demo-head-svc", lambda service: service["spec"]["type"] == "NodePort")
    assert labels.HELD_EDITS not in (await demo.get())["metadata"].get("annotations", {})


async def test_a_cluster_whose_suspend_was_removed_stays_suspended(demo, operator, hand_over):
    await demo.create(suspend=True)
    await demo.condition("RayClusterSuspended")
    await hand_over(("/spec/suspend", None))
    await operator.start()
    await demo.condition("Ready", "False", reason="EditsHeld")
    assert await demo.pods() == []
    await demo.set("/spec/suspend", False)
    await demo.pods(2)


@pytest.mark.parametrize(
    ("path", "value", "restarts"),
    [("maxReplicas", 9, False), ("template/spec/containers/0/env", env(A="2"), True)],
)
async def test_under_recreate_only_a_template_edit_made_during_the_switch_restarts_pods(
    demo, operator, hand_over, path, value, restarts
):
    workers = [worker_group(container={"env": env(A="1"), "resources": {"limits": {"cpu": "1000m"}}})]
    pods = await demo.run(workers=workers, upgradeStrategy={"type": "Recreate"})
    await hand_over()
    await demo.set_group(path, value)
    await operator.start()
    if restarts:
        await demo.pods(2, other_than=pods)
    else:
        await demo.condition("Ready")
        assert names(await demo.pods()) == names(pods)


async def test_what_others_changed_on_a_running_pod_is_no_edit(
    demo, world, operator, control_plane, hand_over
):
    limit = {"resources": {"limits": {"cpu": "1"}}}
    workers = [worker_group(container=limit, metadata={"annotations": {"evictable": "no"}})]
    pods = await demo.run(workers=workers, upgradeStrategy={"type": "Recreate"})
    await hand_over()
    [worker] = await demo.workers()
    kubectl, pod = partial(control_plane.kubectl, "--namespace", world.namespace), f"pod/{name_of(worker)}"
    kubectl("annotate", pod, "--overwrite", "evictable=yes")
    kubectl("set", "image", pod, "ray-worker=debug")
    resized = {"spec": {"containers": [{"name": "ray-worker", "resources": {"limits": {"cpu": "2"}}}]}}
    kubectl("patch", pod, "--subresource=resize", "--patch", json.dumps(resized))
    await demo.set_group("maxReplicas", 9)
    await operator.start()
    await demo.condition("Ready")
    assert names(await demo.pods()) == names(pods)


async def test_a_head_that_kuberay_restamped_is_ready_to_go_back_again(demo, world, operator):
    await demo.run(upgradeStrategy={"type": "Recreate"})
    head = await demo.head()
    await world.patch(PODS, name_of(head), {"metadata": {"annotations": KUBERAYS_HEAD}})
    restamped = await world.where(
        PODS,
        name_of(head),
        lambda pod: pod["metadata"]["annotations"][labels.OPERATOR_VERSION] == VERSION_STAMP,
    )
    assert restamped["metadata"]["annotations"] == head["metadata"]["annotations"]
