"""Clusters that serve other kinds, or grant fewer rights."""

import pytest
import yaml

from raycontroller.kube.resources import INGRESSES, POD_DISRUPTION_BUDGETS, ROUTES
from tests.integration.reconcilers.raycluster.conftest import Demo
from tests.integration.reconcilers.world import install_kind, until
from tests.specs import head_group


@pytest.fixture
def openshift(control_plane):
    with install_kind(control_plane, ROUTES):
        yield


async def test_openshift_gets_a_route_unless_an_ingress_is_asked_for(openshift, demo, world, operator):
    await demo.create(head=head_group(enableIngress=True))
    (route,) = await until(lambda: world.list(ROUTES))
    assert route["spec"]["to"]["name"] == "demo-head-svc"
    assert not await world.list(INGRESSES)

    await operator.start(use_ingress_on_openshift=True)
    await world.get(INGRESSES, "demo-head-ingress")
    await world.gone(ROUTES, route["metadata"]["name"])


async def test_a_missing_right_stalls_only_the_clusters_that_need_it(control_plane, world, stopped_operator):
    role = yaml.safe_load(control_plane.kubectl("get", "clusterrole", "kuberay-operator", "-o", "yaml"))
    rules = [rule for rule in role["rules"] if POD_DISRUPTION_BUDGETS.plural not in rule["resources"]]
    narrow = {
        "apiVersion": role["apiVersion"],
        "kind": "Role",
        "metadata": {"name": "narrow"},
        "rules": rules,
    }
    here = ("-n", world.namespace)
    control_plane.kubectl("create", *here, "-f", "-", input=yaml.safe_dump(narrow))
    account = f"--serviceaccount={world.namespace}:default"
    control_plane.kubectl("create", "rolebinding", "narrow", *here, "--role=narrow", account)
    stopped_operator.kubeconfig = control_plane.service_account_kubeconfig(world.namespace, "default")
    await stopped_operator.start()

    plain, budgeted = Demo(world, "plain"), Demo(world, "budgeted")
    await plain.run()
    await budgeted.run(head=head_group(podDisruptionBudget={"maxUnavailable": 0}))
    stalled = await budgeted.condition("Stalled", reason="FailedToCreatePodDisruptionBudget")
    assert "forbidden" in stalled["message"]
    assert "Stalled" not in str(await plain.get())
