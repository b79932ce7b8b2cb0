"""Services, RBAC, the Ingress, budgets and the token."""

import base64

import pytest

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.informers.store import Store
from raycontroller.kube.client import Client
from raycontroller.kube.errors import Unreachable
from raycontroller.kube.objects import Meta, owner_reference
from raycontroller.kube.resources import (
    INGRESSES,
    POD_DISRUPTION_BUDGETS,
    ROLE_BINDINGS,
    ROLES,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
)
from tests.integration.reconcilers.world import HOLD, label, name_of, names, until
from tests.specs import head_group, worker_group

HEAD_SERVICE = "demo-head-svc"


def port(service, name):
    return next((each for each in service["spec"]["ports"] if each["name"] == name), {})


def token_source(pod):
    env = pod["spec"]["containers"][0]["env"]
    return next(each for each in env if each["name"] == "RAY_AUTH_TOKEN")["valueFrom"]["secretKeyRef"]["name"]


async def test_a_service_follows_edits_and_keeps_what_others_added(demo, world):
    await demo.create(head=head_group(serviceType="NodePort"), headServiceAnnotations={"old": "1"})
    before = await world.get(SERVICES, HEAD_SERVICE)
    await world.patch(SERVICES, HEAD_SERVICE, {"metadata": {"annotations": {"theirs": "1"}}})
    await world.set(SERVICES, HEAD_SERVICE, "/spec/ports/-", {"name": "debug", "port": 5678})

    await demo.set("/spec/headServiceAnnotations", {"new": "1"})
    await demo.set("/spec/headGroupSpec/rayStartParams", {"dashboard-port": "9000"})
    after = await world.where(SERVICES, HEAD_SERVICE, lambda found: port(found, "dashboard")["port"] == 9000)
    assert after["metadata"]["annotations"].keys() - {"ray.io/managed-fields"} == {"new", "theirs"}
    assert port(after, "dashboard")["targetPort"] == 9000
    assert port(after, "dashboard")["nodePort"] == port(before, "dashboard")["nodePort"]
    assert port(after, "debug")
    assert after["spec"]["clusterIP"] == before["spec"]["clusterIP"]


async def test_a_service_is_made_anew_to_gain_or_lose_its_address(demo, world):
    await demo.create()
    await world.get(SERVICES, HEAD_SERVICE)
    await demo.set("/spec/headGroupSpec/serviceType", "NodePort")
    await world.where(SERVICES, HEAD_SERVICE, lambda found: found["spec"]["type"] == "NodePort")
    await demo.set("/spec/headGroupSpec/serviceType", "ClusterIP")
    await world.where(SERVICES, HEAD_SERVICE, lambda found: found["spec"]["clusterIP"] == "None")


async def test_drift_is_repaired_even_when_it_hides_the_child_from_the_cache(demo, world):
    await demo.create(enableInTreeAutoscaling=True)
    service, role = await world.get(SERVICES, HEAD_SERVICE), await world.get(ROLES, "demo")
    binding = await world.get(ROLE_BINDINGS, "demo")
    broken = {"metadata": {"labels": {labels.CLUSTER: None}}, "spec": {"selector": {"extra": "1"}}}
    await world.patch(SERVICES, HEAD_SERVICE, broken)
    await world.set(
        ROLES, "demo", "/rules/-", {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get"]}
    )
    await world.set(ROLE_BINDINGS, "demo", "/subjects/-", {"kind": "User", "name": "someone"})
    await world.delete(SERVICE_ACCOUNTS, "demo")

    repaired = await world.where(SERVICES, HEAD_SERVICE, lambda found: found["spec"] == service["spec"])
    assert label(repaired, labels.CLUSTER) == "demo"
    await world.where(ROLES, "demo", lambda found: found["rules"] == role["rules"])
    await world.where(ROLE_BINDINGS, "demo", lambda found: found["subjects"] == binding["subjects"])
    await world.get(SERVICE_ACCOUNTS, "demo")


async def test_children_go_with_their_feature_even_if_the_operator_was_down(demo, world, operator):
    budget = {"podDisruptionBudget": {"maxUnavailable": 1}}
    head = head_group(enableIngress=True, **budget)
    created = await demo.run(
        head=head, workers=[worker_group(numOfHosts=2, **budget)], enableInTreeAutoscaling=True
    )
    optional = (INGRESSES, POD_DISRUPTION_BUDGETS, ROLES, ROLE_BINDINGS)
    assert [len(await world.list(kind)) for kind in optional] == [1, 2, 1, 1]
    owner = [owner_reference(RAY_CLUSTERS, Meta.of(await demo.get()))]
    theirs = {"name": "theirs", "labels": {labels.CLUSTER: "demo"}, "ownerReferences": owner}
    await world.create(SERVICES, {"metadata": theirs, "spec": {"clusterIP": "None"}})

    await operator.stop()
    await demo.set("/spec", {"headGroupSpec": head_group(), "authOptions": {"mode": "disabled"}})
    await operator.start()

    async def none_is_left():
        return not [each for kind in optional for each in await world.list(kind)]

    await until(none_is_left)
    await world.gone(SERVICE_ACCOUNTS, "demo")
    await world.gone(SERVICES, "demo-headless")
    assert names(await world.list(SERVICES)) == {HEAD_SERVICE, "theirs"}
    assert await world.find(SECRETS, token_source(created[0]))


async def test_a_renamed_port_is_repaired(demo, world):
    await demo.run()
    await world.set(SERVICES, HEAD_SERVICE, "/spec/ports/0/name", "renamed")
    await world.where(
        SERVICES, HEAD_SERVICE, lambda found: port(found, "client") and not port(found, "renamed")
    )


async def test_children_that_kuberay_made_go_with_their_feature_too(demo, world, operator):
    await demo.run(enableInTreeAutoscaling=True)
    await operator.stop()
    kinds = (SERVICE_ACCOUNTS, ROLES, ROLE_BINDINGS)
    for kind in kinds:
        await world.patch(kind, "demo", {"metadata": {"annotations": None}})
    await demo.set("/spec/enableInTreeAutoscaling", False)
    await operator.start()
    for kind in kinds:
        await world.gone(kind, "demo")


async def test_an_ingress_follows_its_options_and_keeps_a_class_that_others_set(demo, world):
    await demo.create(head=head_group(enableIngress=True))
    await world.get(INGRESSES, "demo-head-ingress")
    await world.patch(INGRESSES, "demo-head-ingress", {"spec": {"ingressClassName": "theirs"}})
    await demo.set("/spec/headGroupSpec/ingressOptions", {"host": "ray.example.com"})
    found = await world.where(INGRESSES, "demo-head-ingress", lambda each: each["spec"]["rules"][0]["host"])
    assert found["spec"]["ingressClassName"] == "theirs"

    await demo.set("/spec/headGroupSpec/ingressOptions", {})
    await world.where(INGRESSES, "demo-head-ingress", lambda each: "host" not in each["spec"]["rules"][0])


async def test_someone_elses_ingress_is_left_alone_and_holds_up_no_pod(demo, world):
    backend = {"defaultBackend": {"service": {"name": "theirs", "port": {"number": 80}}}}
    theirs = await world.create(INGRESSES, {"metadata": {"name": "demo-head-ingress"}, "spec": backend})
    await demo.run(head=head_group(enableIngress=True))
    await demo.condition("Stalled", reason="FailedToCreateIngress")
    await demo.status(state="ready")
    assert await world.find(INGRESSES, "demo-head-ingress") == theirs


async def test_the_autoscaler_may_scale_only_its_own_cluster(demo, other, world, control_plane):
    await demo.run(enableInTreeAutoscaling=True)
    await other.create()
    account = f"system:serviceaccount:{world.namespace}:demo"
    rights = control_plane.kubectl("auth", "can-i", "--list", "-n", world.namespace, "--as", account)
    assert [line.split()[2:] for line in rights.splitlines() if line.startswith(("pods", "rayclusters"))] == [
        ["[]", "[get", "list", "watch]"],
        ["[demo]", "[get", "patch]"],
    ]


@pytest.mark.parametrize(
    ("spec", "right"),
    [
        ({"idleTerminationOptions": {"timeoutSeconds": 60, "policy": "Delete"}}, "delete"),
        ({"annotations": {labels.IN_PLACE_RESIZE: "{}"}}, "pods/resize"),
    ],
)
async def test_the_operator_holds_every_right_that_it_grants(demo, world, spec, right):
    await demo.create(enableInTreeAutoscaling=True, **spec)
    await world.get(ROLE_BINDINGS, "demo")
    assert right in str((await world.get(ROLES, "demo"))["rules"])


async def test_a_missing_service_account_is_named_and_waited_for(demo, world):
    await demo.create(head=head_group(pod={"serviceAccountName": "mine"}), enableInTreeAutoscaling=True)
    assert "mine" in (await demo.condition("Ready", "False", "AutoscalerServiceAccountNotFound"))["message"]
    await world.create(SERVICE_ACCOUNTS, {"metadata": {"name": "mine"}})
    await demo.head()
    assert (await world.get(ROLE_BINDINGS, "demo"))["subjects"][0]["name"] == "mine"


async def test_a_users_own_account_of_the_clusters_name_is_used_and_kept(demo, world, operator):
    mine = await world.create(SERVICE_ACCOUNTS, {"metadata": {"name": "demo"}})
    await demo.run(enableInTreeAutoscaling=True)
    await demo.set("/spec/enableInTreeAutoscaling", False)
    await world.gone(ROLES, "demo")
    await operator.settle()
    assert await world.find(SERVICE_ACCOUNTS, "demo") == mine


async def test_an_unrelated_secret_of_the_clusters_name_is_neither_used_nor_changed(demo, world, operator):
    theirs = await world.create(SECRETS, {"metadata": {"name": "demo"}, "stringData": {"password": "x"}})
    head, _ = await demo.run()
    await operator.start()
    await demo.set_group("replicas", 2)
    assert {token_source(pod) for pod in await demo.pods(3)} == {token_source(head)}
    assert (await world.get(SECRETS, token_source(head)))["data"]["auth_token"]
    assert await world.find(SECRETS, "demo") == theirs


async def test_a_predecessors_secret_that_cannot_go_holds_nothing_up(demo, world):
    await demo.run()
    await world.patch(SECRETS, "demo", {"metadata": {"finalizers": [HOLD]}})
    await world.delete(RAY_CLUSTERS, "demo")
    await demo.pods(0)
    head, _ = await demo.run()
    assert token_source(head) != "demo"
    await world.patch(SECRETS, "demo", {"metadata": {"finalizers": None}})


async def test_a_lost_spare_secret_comes_back_though_the_usual_name_is_free_by_then(demo, world):
    await world.create(SECRETS, {"metadata": {"name": "demo"}})
    head, _ = await demo.run()
    spare = await world.get(SECRETS, token_source(head))
    for name in ("demo", name_of(spare)):
        await world.delete(SECRETS, name)
    assert (await world.get(SECRETS, name_of(spare)))["data"] == spare["data"]
    assert await world.find(SECRETS, "demo") is None


async def test_a_spare_secret_whose_create_got_through_unheard_stays_the_only_one(
    demo, world, operator, monkeypatch
):
    create, get = Client.create, Store.get

    async def unheard(client, resource, manifest):
        created = await create(client, resource, manifest)
        if resource == SECRETS and "-token-" in name_of(created):
            await world.delete(SECRETS, "demo")
            raise Unreachable("the reply was lost")
        return created

    await world.create(SECRETS, {"metadata": {"name": "demo"}})
    monkeypatch.setattr(Client, "create", unheard)
    # The watch is behind.
    monkeypatch.setattr(Store, "get", lambda store, key: None if "-token-" in key.name else get(store, key))
    await demo.create()
    head = await demo.head()
    assert names(await world.list(SECRETS)) == {token_source(head)} != {"demo"}


async def test_a_token_that_the_user_stored_first_is_used(demo, world):
    await world.create(SECRETS, {"metadata": {"name": "demo"}, "stringData": {"auth_token": "mine"}})
    head, _ = await demo.run()
    (secret,) = await world.list(SECRETS)
    assert (token_source(head), base64.b64decode(secret["data"]["auth_token"])) == (name_of(secret), b"mine")


async def test_a_lost_token_comes_back_the_same_while_pods_use_it_and_anew_otherwise(demo, world):
    await demo.run()
    token = (await world.get(SECRETS, "demo"))["data"]
    await world.delete(SECRETS, "demo")
    assert (await world.get(SECRETS, "demo"))["data"] == token

    await demo.set("/spec/suspend", True)
    await demo.condition("RayClusterSuspended")
    await world.delete(SECRETS, "demo")
    assert (await world.get(SECRETS, "demo"))["data"] != token


async def test_a_service_is_not_deleted_for_a_replacement_that_would_be_refused(demo, world):
    await demo.create()
    working = await world.get(SERVICES, HEAD_SERVICE)
    await demo.set("/spec/headGroupSpec/headService", {"spec": {"clusterIP": "not an address"}})
    assert "clusterIP" in (await demo.condition("Stalled", reason="FailedToCreateService"))["message"]
    assert await world.find(SERVICES, HEAD_SERVICE) == working
