"""Informers on an API server of their own, which these tests restart and whose history they discard."""

import asyncio
import json

import pytest

from e2e.sandbox.control_plane import ControlPlane
from raycontroller.kube import client as client_module
from raycontroller.kube.errors import Expired
from raycontroller.kube.objects import key_of
from raycontroller.kube.resources import CONFIG_MAPS
from tests.integration.runtime.rig import answers, config_map, eventually, free_address, http_get, names


@pytest.fixture(scope="module")
def control_plane():
    # Without the watch cache, a compaction of etcd takes effect at once, and streaming lists work.
    with ControlPlane(apiserver_flags=["--watch-cache=false"]) as plane:
        yield plane


@pytest.fixture
def compact(control_plane):
    def compact():
        revision = json.loads(control_plane.etcdctl("put", "/test", "x", "-w", "json"))["header"]["revision"]
        control_plane.etcdctl("compact", str(revision))

    return compact


def note_lists(client):
    """Returns a list that gains an entry for each streaming list that the client asks for."""
    lists, watch = [], client.watch

    def noting(scope, since):
        if since is None:
            lists.append(scope)
        return watch(scope, since)

    client.watch = noting
    return lists


def refuse_streaming(client):
    """The server refuses the request that is left, as it would if it had no streaming lists."""
    stream = client.stream

    def without_initial_events(request):
        request.query.pop("sendInitialEvents", None)
        return stream(request)

    client.stream = without_initial_events


@pytest.mark.parametrize("expired", [False, True], ids=["resumed", "listed again after a 410"])
async def test_nothing_is_missed_while_a_watch_is_broken(
    admin, connect, proxy, watch, namespace, compact, expired
):
    async def delete(manifest):
        await admin.delete(CONFIG_MAPS, key_of(manifest), manifest["metadata"]["uid"])

    _, gone, reborn = [
        await admin.create(CONFIG_MAPS, config_map(namespace, name)) for name in ("kept", "gone", "reborn")
    ]
    maps, changes = await watch(client := await connect(proxy.kubeconfig)), []
    maps.store.subscribe(
        lambda change: changes.append(f"+{change.new.name}" if change.new else f"-{change.old.name}")
    )
    lists = note_lists(client)

    proxy.close()
    await delete(gone)
    await delete(reborn)
    for name in ("reborn", "new"):
        await admin.create(CONFIG_MAPS, config_map(namespace, name))
    if expired:
        compact()
    await proxy.open()

    await eventually(lambda: names(maps) == ["kept", "new", "reborn"] and not maps.error)
    assert changes == ["-gone", "-reborn", "+reborn", "+new"]
    assert len(lists) == expired


async def test_a_list_whose_token_expires_starts_again(
    admin, connect, control_plane, watch, namespace, compact, monkeypatch
):
    monkeypatch.setattr(client_module, "PAGE_SIZE", 2)
    first, *_ = [await admin.create(CONFIG_MAPS, config_map(namespace, name)) for name in "abcde"]
    client, outcomes = await connect(control_plane.kubeconfig), []
    refuse_streaming(client)
    send = client.send

    async def send_after_compaction(request):
        if "continue" in request.query and not outcomes:
            await admin.delete(CONFIG_MAPS, key_of(first), first["metadata"]["uid"])
            compact()
            outcomes.extend(await asyncio.gather(send(request), return_exceptions=True))
        return await send(request)

    client.send = send_after_compaction
    assert names(await watch(client)) == list("bcde")
    assert [type(outcome) for outcome in outcomes] == [Expired]


async def test_an_outage_makes_a_manager_unready_but_not_unhealthy(admin, start, control_plane, namespace):
    replica = await start(lease_name=None, probe_address=(probes := free_address()))
    await answers(probes, "/readyz", 200)

    control_plane.stop_apiserver()
    try:
        assert (await answers(probes, "/readyz", 503)).startswith("configmaps: ")
        assert await http_get(probes, "/healthz") == (200, "ok")
    finally:
        control_plane.start_apiserver()

    await admin.create(CONFIG_MAPS, config_map(namespace, "later"))
    await eventually(lambda: replica.passes == [["later"]])
    await answers(probes, "/readyz", 200)
