"""One service through all that can happen to it, under continuous requests. The tests run in order."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.namespace import Namespace, name_of, wait_until
from e2e.sandbox.deployment import OPERATOR_NAMESPACE, operator_logs
from e2e.scenarios.serving.service import ACTIVE, PENDING, Service, ray_service, serve_config
from e2e.scenarios.test_raycluster import kill_the_leader
from raycontroller.dashboard.serve import ServeState
from tests.fake_ray.serve import FakeServe

AUTOSCALING = {"min_replicas": 1, "max_replicas": 3}
BUILDS = "cat /tmp/ray/session_latest/logs/serve/controller_*.log | grep -c 'Importing and building app'"
DETAILS = 'curl -sf -H "Authorization: Bearer $RAY_AUTH_TOKEN" localhost:8265/api/serve/applications/'


def version(number, import_path="models:app", **autoscaling):
    return serve_config(import_path, {"autoscaling_config": AUTOSCALING | autoscaling}, VERSION=str(number))


def fields(value, path=()):
    """The path to every field, whatever the ids of nodes and the places in lists."""
    if isinstance(value, list):
        return {each for item in value for each in fields(item, path)}
    if isinstance(value, dict):
        named = (("node" if path == ("proxies",) else key, item) for key, item in value.items())
        return {path} | {each for key, item in named for each in fields(item, (*path, key))}
    return {path}


@pytest.fixture(scope="class")
def service(shared_namespace):
    return Service.create(shared_namespace, ray_service(serve_config(BUILD_SECONDS="12")))


class TestOneService:
    def test_a_slow_build_is_started_once_though_the_operator_restarts(self, sandbox, service):
        def is_building():
            application = service.slot(PENDING).get("applicationStatuses", {}).get("app", {})
            return application == {"status": "DEPLOYING"}

        wait_until("Ray reports no deployments", is_building, timeout=240)
        system = Namespace(sandbox, OPERATOR_NAMESPACE)
        leader = system.get("lease", "ray-operator-leader")["spec"]["holderIdentity"].partition("_")[0]
        system.kubectl("delete", "pod", leader, "--wait=false")
        service.condition("Ready")
        assert service.on_head(service.ask()["cluster"], BUILDS) == "1"

    @pytest.mark.latest_ray
    def test_the_fake_dashboard_answers_as_the_real_one_does(self, service):
        real = json.loads(service.on_head(service.cluster(ACTIVE), DETAILS))
        fake = FakeServe(real["controller_info"]["node_ip"])
        config = real["applications"]["app"]["deployed_app_config"]
        fake.accept({"applications": [config], "config_id": real["applied_config_id"]})
        assert fields(fake.details()) <= fields(real)

        def gist(details):
            state = ServeState.model_validate(details)
            (application,), (proxy,) = state.wanted.values(), state.proxies.values()
            model = application.deployments["Model"]
            replicas = [each.node_ip for each in model.running]
            return application.status, model.status, model.up_to_date, replicas, proxy.status, proxy.node_ip

        assert gist(fake.details()) == gist(real)

    def test_a_settled_service_is_silent_and_still_notices_ill_health(self, sandbox, service):
        def traces():
            objects = service.namespace.find("rayservices,rayclusters,services,events.events.k8s.io")
            ours = (each for each in objects if each.get("reportingController", "ray").startswith("ray"))
            lines = [
                line for line in operator_logs(sandbox, -1).splitlines() if service.namespace.name in line
            ]
            return {(name_of(each), each["metadata"]["resourceVersion"]) for each in ours}, lines

        cluster, before = service.cluster(ACTIVE), traces()
        time.sleep(6)
        assert traces() == before

        service.on_head(cluster, "touch /tmp/sick")
        service.condition("Degraded", reason="ApplicationUnhealthy")
        service.on_head(cluster, "rm /tmp/sick")
        wait_until("it is healthy", lambda: "Degraded" not in str(service.get()["status"]))

    def test_an_update_in_place_drops_no_request(self, service):
        cluster = service.cluster(ACTIVE)
        with service.under_load() as load:
            service.patch(serveConfigV2=version(2, initial_replicas=2))
            load.reaches(cluster=cluster, version="2")
            wait_until(
                "it runs", lambda: service.slot(ACTIVE)["applicationStatuses"]["app"]["status"] == "RUNNING"
            )

    def test_a_rejected_config_and_a_failed_import_drop_no_request(self, service):
        with service.under_load() as load:
            service.patch(serveConfigV2="applications: [{name: app, args: {key: hunter2}}]")
            rejection = service.condition("Stalled", reason="ServeConfigRejected")["message"]
            assert re.search("import_path.*[Ff]ield required", rejection)
            assert "hunter2" not in rejection

            service.patch(serveConfigV2=version(3, "absent:app"))
            assert "absent" in service.condition("Degraded", reason="ApplicationRolledBack")["message"]
            wait_until(
                "it runs", lambda: service.slot(ACTIVE)["applicationStatuses"]["app"]["status"] == "RUNNING"
            )
        assert {each["version"] for each in load.requests} == {"2"}

    def test_a_broken_new_cluster_is_dropped_and_drops_no_request(self, service):
        cluster = service.cluster(ACTIVE)
        with service.under_load() as load:
            nowhere = {"headGroupSpec": {"template": {"spec": {"nodeSelector": {"disk": "none"}}}}}
            service.patch(rayClusterConfig=nowhere, serveConfigV2=version(4), progressDeadlineSeconds=3)
            assert (
                "node affinity" in service.condition("Stalled", reason="ProgressDeadlineExceeded")["message"]
            )
            assert service.only_cluster() == cluster
        assert {each["version"] for each in load.requests} == {"2"}

    def test_an_upgrade_with_the_operator_killed_is_warm_and_drops_no_request(self, sandbox, service):
        old = service.cluster(ACTIVE)
        with service.under_load() as load, ThreadPoolExecutor() as pool:
            anywhere = {"template": {"spec": {"nodeSelector": {"disk": None, "kubernetes.io/os": "linux"}}}}
            service.patch(
                rayClusterConfig={"headGroupSpec": anywhere},
                serveConfigV2=version(5),
                progressDeadlineSeconds=None,
                upgradeStrategy={"promotion": "Manual"},
            )
            new = service.cluster(PENDING)
            wait_until("the new cluster has a head", lambda: service.namespace.head(new))
            kill_the_leader(sandbox)
            service.condition("AwaitingPromotion")
            assert service.ask("preview")["cluster"] == new
            model = json.loads(service.on_head(new, DETAILS))["applications"]["app"]["deployments"]["Model"]
            assert [each["state"] for each in model["replicas"]] == ["RUNNING"] * 2

            # It outlasts the deletion delay and Ray's memory of a proxy's last report, and the head that it
            # runs on would not wait for it.
            long_request = pool.submit(
                sandbox.run, "curl", "--fail", "--max-time", "90", f"{service.url()}?sleep=55"
            )
            time.sleep(12)  # Ray's metrics are up to 10 s old.
            service.namespace.kubectl("annotate", "rayservice", service.name, f"ray.io/promote={new}")
            load.reaches(cluster=new, version="5")
            assert json.loads(long_request.result())["cluster"] == old
            assert service.only_cluster() == new
        assert {(each["cluster"], each["version"]) for each in load.requests} == {(old, "2"), (new, "5")}
