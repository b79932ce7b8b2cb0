import asyncio
import socket
from contextlib import suppress

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from raycontroller.kube.errors import Forbidden, NotFound
from raycontroller.kube.objects import Key, Object
from raycontroller.kube.resources import CONFIG_MAPS, EVENTS, LEASES, ROUTES, SECRETS, Resource
from raycontroller.runtime import controller, manager
from raycontroller.runtime.preflight import MissingKinds, MissingRights, StartupError
from tests.integration.runtime.rig import answers, config_map, eventually, free_address, http_get, listed

METRICS = {
    "controller_runtime_reconcile_total": "controller result",
    "controller_runtime_reconcile_errors_total": "controller",
    "controller_runtime_terminal_reconcile_errors_total": "controller",
    "controller_runtime_reconcile_panics_total": "controller",
    "controller_runtime_reconcile_timeouts_total": "controller",
    "controller_runtime_reconcile_time_seconds_bucket": "controller le",
    "controller_runtime_max_concurrent_reconciles": "controller",
    "controller_runtime_active_workers": "controller",
    "controller_runtime_webhook_panics_total": "",
    "controller_runtime_conversion_webhook_panics_total": "",
    "workqueue_depth": "controller name priority",
    "workqueue_adds_total": "controller name",
    "workqueue_retries_total": "controller name",
    "workqueue_queue_duration_seconds_bucket": "controller le name",
    "workqueue_work_duration_seconds_bucket": "controller le name",
    "workqueue_unfinished_work_seconds": "controller name",
    "workqueue_longest_running_processor_seconds": "controller name",
    "rest_client_requests_total": "code host method",
    "rest_client_request_duration_seconds_bucket": "host le verb",
    "rest_client_rate_limiter_duration_seconds_bucket": "host le verb",
    "rest_client_request_size_bytes_bucket": "host le verb",
    "rest_client_response_size_bytes_bucket": "host le verb",
    "rest_client_dns_resolution_duration_seconds_bucket": "host le",
    "leader_election_master_status": "name",
    "certwatcher_read_certificate_total": "",
    "certwatcher_read_certificate_errors_total": "",
    "process_resident_memory_bytes": "",
}


@pytest.fixture(autouse=True)
async def first(admin, namespace):
    return await admin.create(CONFIG_MAPS, config_map(namespace, "first"))


@pytest.fixture
def holder(admin, namespace):
    async def read():
        return (await admin.get(LEASES, Key(namespace, "leader")))["spec"]["holderIdentity"]

    return read


async def test_a_stop_finishes_passes_then_ends_services_and_only_then_releases(
    admin, start, namespace, holder
):
    order, may_finish = [], asyncio.Event()

    async def work(replica, key):
        await may_finish.wait()
        made = await replica.maps.create(config_map(namespace, "made"))
        replica.events.normal(made, "Made", "Make", "at the last moment")
        order.append("pass")

    async def service():
        try:
            await asyncio.Event().wait()
        finally:
            order.append(f"service, held: {bool(await holder())}")

    replica = await start(
        work, prepare=lambda it: it.add_service(service), probe_address=(probes := free_address())
    )
    await eventually(lambda: replica.passes)
    replica.manager.stop()
    assert await http_get(probes, "/readyz") == (503, "stopping")
    may_finish.set()
    await replica.task

    assert order == ["pass", "service, held: True"]
    assert replica.passes == [["first"]]
    assert await holder() == ""
    assert [event["reason"] for event in await listed(admin, EVENTS, namespace)] == ["Made"]
    assert await http_get(probes, "/readyz") == (0, "")


async def test_a_stop_cancels_a_pass_that_does_not_finish(start, holder, monkeypatch):
    monkeypatch.setattr(manager, "DRAIN_SECONDS", 0.1)
    replica = await start(lambda *_: asyncio.Event().wait())
    await eventually(lambda: replica.passes)
    await asyncio.wait_for(replica.stop(), 30)
    assert await holder() == ""


async def test_a_stop_during_start_up_starts_nothing(admin, start, namespace):
    replica = await start()
    await replica.stop()
    assert (replica.passes, await listed(admin, LEASES, namespace)) == ([], [])


async def test_a_crashed_background_task_ends_the_manager(start):
    async def service():
        await eventually(lambda: replica.passes)
        raise KeyError("a bug")

    replica = await start(lambda *_: asyncio.Event().wait(), prepare=lambda it: it.add_service(service))
    with pytest.raises(KeyError, match="a bug"):
        await replica.task


async def test_a_pass_that_ignores_its_cancellation_makes_the_process_unhealthy(start, monkeypatch):
    async def work(*_):
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        await may_finish.wait()

    monkeypatch.setattr(controller, "PASS_TIMEOUT", 0.1)
    may_finish = asyncio.Event()
    await start(work, probe_address=(probes := free_address()))
    assert await answers(probes, "/healthz", 503) == "a configmap pass is stuck"
    may_finish.set()
    await answers(probes, "/healthz", 200)


async def test_an_optional_kind_blocks_nothing_and_works_once_it_may_be_read(
    start, account, control_plane, namespace
):
    replica = await start(
        kubeconfig=account("configmaps", "leases", "events.events.k8s.io"),
        prepare=lambda it: [it.collection(kind, Object, needs=None) for kind in (ROUTES, SECRETS)],
        probe_address=(probes := free_address()),
    )
    await eventually(lambda: replica.passes)
    secrets = replica.prepared[1]
    assert (secrets.synced, secrets.error) == (False, None)
    with pytest.raises(Forbidden, match="secrets"):
        await secrets.sync()
    assert await http_get(probes, "/readyz") == (200, "ok")

    grant = '[{"op": "add", "path": "/rules/0/resources/-", "value": "secrets"}]'
    control_plane.kubectl("patch", "role", "default", "-n", namespace, "--type=json", "-p", grant)
    await eventually(lambda: secrets.synced)


async def test_an_optional_kind_that_is_not_served_says_so(start):
    replica = await start(prepare=lambda it: it.collection(ROUTES, Object, needs=None))
    with pytest.raises(NotFound):
        await replica.prepared.sync()
    assert replica.manager.groups & {ROUTES.group, LEASES.group} == {LEASES.group}


async def test_missing_kinds_are_named(start):
    kinds = (ROUTES, Resource("batch/v1", "Chore", "chores"))
    replica = await start(prepare=lambda it: [it.collection(kind, Object) for kind in kinds])
    with pytest.raises(MissingKinds, match=r"does not serve routes.route.openshift.io, chores.batch$"):
        await replica.task


async def test_missing_rights_are_named(start, account, namespace):
    replica = await start(
        kubeconfig=account("configmaps", "events.events.k8s.io"),
        prepare=lambda it: it.collection(CONFIG_MAPS, Object, needs=["patch", "patch status"]),
    )
    with pytest.raises(MissingRights) as raised:
        await replica.task
    assert str(raised.value) == (
        f"this account may not: get, create, update leases.coordination.k8s.io in namespace {namespace}; "
        f"patch configmaps/status in namespace {namespace}"
    )


async def test_an_unreachable_server_is_named(start, proxy):
    proxy.close()
    with pytest.raises(StartupError, match=r"^no answer from the API server at https://127.*; check .*$"):
        await start(kubeconfig=proxy.kubeconfig)


async def test_refused_credentials_are_named(start, control_plane, tmp_path):
    config = yaml.safe_load(control_plane.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": "expired"}
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    with pytest.raises(StartupError, match="does not accept our credentials"):
        await start(kubeconfig=tmp_path / "config")


async def test_a_port_that_is_taken_is_named(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        replica = await start(metrics_address=taken.getsockname())
        with pytest.raises(StartupError, match=f"/metrics on 127.0.0.1:{taken.getsockname()[1]} .*in use"):
            await replica.task


async def test_a_cache_that_cannot_be_filled_is_named(start, monkeypatch):
    monkeypatch.setattr(manager, "SYNC_SECONDS", 1)
    unlistable = Resource("v1", "Binding", "bindings")
    replica = await start(prepare=lambda it: it.collection(unlistable, Object))
    with pytest.raises(StartupError, match=r"no list in 1 s of .*bindings: "):
        await replica.task


async def test_the_server_takes_events_with_any_name_and_note_and_their_series(admin, start, namespace):
    replica = await start()
    await eventually(lambda: replica.passes)
    about = await replica.maps.create(config_map(namespace, "a" * 229 + "." + "b" * 23))
    replica.events.warning(about, "Failed", "Try", "\ud800" + "é" * 1000)
    await eventually(lambda: listed(admin, EVENTS, namespace))
    for _ in range(4):
        replica.events.warning(about, "Failed", "Try", "again")
    await replica.stop()

    (event,) = await listed(admin, EVENTS, namespace)
    assert (event["type"], event["reportingController"]) == ("Warning", "configmap-controller")
    assert (event["regarding"]["uid"], event["series"]["count"]) == (about.meta.uid, 5)
    assert event["note"] == "?" + "é" * 511


async def test_metrics_have_controller_runtimes_names_and_labels(start, control_plane, tmp_path):
    by_name = tmp_path / "config"
    by_name.write_text(control_plane.kubeconfig.read_text().replace("127.0.0.1", "localhost"))
    replica = await start(kubeconfig=by_name, metrics_address=(address := free_address()))
    await eventually(lambda: replica.passes)

    families = text_string_to_metric_families(await answers(address, "/metrics", 200))
    samples = [sample for family in families for sample in family.samples]
    labels = {sample.name: " ".join(sorted(sample.labels)) for sample in samples}
    assert {name: labels.get(name) for name in METRICS} == METRICS
    assert [name for name in labels if name.endswith("_created")] == []
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert values["leader_election_master_status", "leader"] == 1
    assert values["controller_runtime_reconcile_total", "configmap", "success"] >= 1
    assert values["rest_client_requests_total", "200", f"localhost:{control_plane.port}", "GET"] >= 1
