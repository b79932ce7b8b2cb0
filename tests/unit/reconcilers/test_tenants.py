"""One tenant's objects, however they are edited, reach no other address and disturb no other tenant."""

import asyncio
import base64
import zlib
from contextlib import aclosing
from dataclasses import replace
from datetime import timedelta

import orjson
import pytest
from prometheus_client import CollectorRegistry, generate_latest

from raycontroller.dashboard.client import Dashboard, Refusal
from raycontroller.dashboard.jobs import job_path
from raycontroller.dashboard.transport import DashboardError, Direct, Head
from raycontroller.informers.store import Store
from raycontroller.kube.objects import Key, parse_time
from raycontroller.manifests import services
from raycontroller.manifests.pods import head_pod
from raycontroller.reconcilers.addresses import OwnPodsOnly, head_service
from raycontroller.reconcilers.metrics import ResourceMetrics
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.redis_cleanup import must_wait_for
from raycontroller.reconcilers.rayjob.metrics import GAUGES
from raycontroller.reconcilers.rayservice.ledger import Ledger
from raycontroller.reconcilers.rayservice.roles import ACTIVE
from raycontroller.reconcilers.rayservice.rollout import Step
from raycontroller.reconcilers.rayservice.status import MAX_APPLICATIONS_BYTES, Report
from raycontroller.settings import Settings
from tests.fake_ray.dashboard import FakeDashboard
from tests.job_specs import ray_job
from tests.specs import env, head_group, ray_cluster, stored
from tests.unit.reconcilers.rayservice import scene


def cluster(*identity, **spec):
    return Blueprint.of(RayObject.decode(stored(ray_cluster(*identity, **spec))), Settings()).cluster


def running_head(ip="127.0.0.1", **group):
    pod = head_pod(cluster(head=head_group(**group)))
    pod["metadata"]["name"] = "head"
    return stored(pod) | {"status": {"phase": "Running", "podIP": ip}}


@pytest.mark.parametrize(
    ("event", "metadata", "status"),
    [
        ("DELETED", {}, {}),
        ("ADDED", {"uid": "a-namesake"}, {}),
        ("MODIFIED", {}, {"phase": "Failed"}),
        ("MODIFIED", {}, {"podIP": "127.0.0.2"}),
    ],
)
async def test_whoever_gets_a_heads_address_next_gets_no_request(event, metadata, status):
    pods = Store(Pod)
    async with FakeDashboard(token="s3cret") as ray, aclosing(Direct()) as direct:
        pods.observe(None, "ADDED", pod := running_head(ray.ip))
        head = Head(Key("default", "head"), pod["metadata"]["uid"], ray.ip, ray.port)
        dashboard = Dashboard(head, OwnPodsOnly(direct, pods), lambda: asyncio.sleep(0, "s3cret"))
        assert await dashboard.session() == ray.session

        ray.requests.clear()
        metadata = pod["metadata"] | {"resourceVersion": "2", **metadata}
        pods.observe(None, event, pod | {"metadata": metadata, "status": pod["status"] | status})
        with pytest.raises(DashboardError, match="Pod head has ended"):
            await dashboard.session(fresh=True)
        assert ray.requests == []


@pytest.mark.parametrize(
    ("group", "own"),
    [
        ({}, {8265, 8080}),
        ({"rayStartParams": {"dashboard-port": "9000", "metrics-export-port": "9001"}}, {9000, 9001}),
        ({"rayStartParams": {"dashboard-port": "$P"}, "container": {"env": env(P="9000")}}, {9000, 8080}),
        ({"sidecars": [{"name": "proxy", "ports": [{"containerPort": 9000}]}]}, {8265, 8080, 9000}),
    ],
)
def test_on_its_nodes_network_a_pod_has_only_the_ports_that_it_names(group, own):
    pod = Pod.decode(running_head(pod={"hostNetwork": True}, **group))
    assert set(filter(pod.has_port, (8265, 8080, 9000, 9001, 10250))) == own


def test_the_proxy_goes_only_through_a_service_that_is_the_clusters_and_selects_its_head():
    named = head_group(headService={"metadata": {"name": "front"}})
    ours, theirs = cluster(head=named), cluster("other", head=named)
    service = stored(services.head_service(ours))
    assert head_service(ours, service) == "front:8265"
    redirected = service | {"spec": {"selector": {"app": "decoy"}}}
    for other in (None, stored(services.head_service(theirs)), redirected):
        assert head_service(ours, other) == ""


def test_a_job_id_with_a_slash_makes_no_path_since_a_proxy_would_unquote_it():
    with pytest.raises(Refusal, match="404"):
        job_path("../../../../../other/pods/head/proxy")


@pytest.mark.parametrize(
    ("namespace", "minutes", "waits"), [("a", 60, True), ("b", 5, True), ("b", 7, False)]
)
def test_a_deletion_that_never_ends_holds_a_head_for_good_only_in_its_own_namespace(
    namespace, minutes, waits
):
    redis = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379", "externalStorageNamespace": "same"}}
    new, deleted = cluster("new", "a", **redis), cluster("old", namespace, **redis)
    assert must_wait_for(new, deleted, new.meta.created + timedelta(minutes=minutes)) == waits


def test_a_garbled_status_stops_no_watch_and_takes_nobody_elses_metrics():
    jobs, registry = Store(RayObject), CollectorRegistry()
    by_cluster = jobs.index(lambda job: Key(job.meta.namespace, job.status["rayClusterName"]))
    registry.register(ResourceMetrics(jobs, GAUGES))
    garbled = {"rayClusterName": ["a"], "jobDeploymentStatus": 5, "startTime": 5}
    for name, status in (("garbled", garbled), ("sound", {"rayClusterName": "a"})):
        jobs.observe(None, "ADDED", stored(ray_job(name)) | {"status": status})
    assert [job.name for job in by_cluster[Key("default", "a")]] == ["sound"]
    assert b'kuberay_job_deployment_status{deployment_status="",name="sound"' in generate_latest(registry)


@pytest.mark.parametrize("text", ["0000-01-01T00:00:00Z", "9999-12-31T23:59:59Z", "2026-01-01", "soon"])
def test_a_time_that_no_deadline_can_count_from_is_none(text):
    assert parse_time(text) is None


def test_a_time_in_lower_case_is_read_since_a_crd_lets_it_in():
    assert parse_time("2026-01-01t00:00:00z") == scene.START


def test_a_ledger_that_unpacks_to_a_million_lists_counts_as_damaged():
    text = b'{"good":{"a":{"b":[' + b"[]," * 1_000_000 + b"[]]}}}"
    assert Ledger.decode(base64.b64encode(zlib.compress(text, 1)).decode()) is None


@pytest.mark.parametrize(("deployments", "kept"), [(10, 4000), (400, 200), (3000, 0)])
def test_a_services_status_has_as_much_of_rays_messages_as_can_be_stored(deployments, kept):
    failing = {f"d{index}": {"status": "UNHEALTHY", "message": "x" * 4000} for index in range(deployments)}
    service = scene.resource()
    active = scene.member(service, scene.OLD)
    said = active.serve.model_validate(
        {"applications": {"app": {"status": "RUNNING", "deployments": failing}}}
    )
    observed = scene.observed(service, replace(active, answer=said))
    status = Report(observed, scene.blueprint(service), Step(observed.roles)).status()
    applications = status[ACTIVE]["applicationStatuses"]
    assert len(orjson.dumps(applications)) <= MAX_APPLICATIONS_BYTES
    assert len(applications["app"]["serveDeploymentStatuses"]["d0"].get("message", "")) == kept
