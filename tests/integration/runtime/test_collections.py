from datetime import UTC, datetime, timedelta

import pytest
import yaml

from raycontroller.kube.errors import Conflict
from raycontroller.kube.objects import Key, Reported
from raycontroller.kube.resources import CONFIG_MAPS, PODS, Resource
from tests.integration.runtime.rig import OURS, config_map, eventually, listed, names

WIDGETS = Resource("test.example.com/v1", "Widget", "widgets")
STATUS_SCHEMA = """
type: object
properties:
  status:
    type: object
    properties:
      phase: {type: string}
      at: {type: string}
      part: {type: object, properties: {known: {type: integer}}}
"""


@pytest.fixture(scope="module")
def widget_kind(control_plane):
    schema = {"openAPIV3Schema": yaml.safe_load(STATUS_SCHEMA)}
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": schema,
        "subresources": {"status": {}},
    }
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": str(WIDGETS)},
        "spec": {
            "group": WIDGETS.group,
            "scope": "Namespaced",
            "names": {"kind": WIDGETS.kind, "plural": WIDGETS.plural},
            "versions": [version],
        },
    }
    control_plane.kubectl("apply", "-f", "-", input=yaml.safe_dump(crd))
    control_plane.kubectl("wait", "--for=condition=Established", "crd", str(WIDGETS))


@pytest.fixture
async def widgets(widget_kind, admin, watch, namespace):
    widgets = await watch(admin, WIDGETS, Reported)
    await widgets.create(config_map(namespace, "one", apiVersion=WIDGETS.api_version, kind=WIDGETS.kind))
    return widgets


async def test_a_list_of_several_pages_is_complete(admin, watch, namespace):
    worker = {"metadata": {"namespace": namespace, "generateName": "w-", "labels": {"test": "yes"}}}
    batch = await (await watch(admin)).create_all([worker] * 520)
    assert (len(batch.done), batch.error) == (520, None)
    assert len(await listed(admin, CONFIG_MAPS, namespace, OURS)) == 520
    assert names(await watch(admin)) == sorted(each.name for each in batch.done)


@pytest.mark.parametrize(
    ("resource", "fields"),
    [(CONFIG_MAPS, {}), (PODS, {"spec": {"containers": [{"name": "main", "image": "none"}]}})],
    ids=["answered by a Status", "answered by the object"],
)
async def test_writes_and_deletes_show_before_the_watch_reports_them(
    admin, connect, proxy, watch, namespace, resource, fields
):
    things = await watch(await connect(proxy.kubeconfig), resource)
    key = Key(namespace, "one")
    await admin.create(resource, config_map(namespace, "proof-of-a-watch", **fields))
    await eventually(lambda: names(things))
    proxy.stall_watches()

    await things.create(config_map(*key, **fields))
    await things.patch(things.get(key), {"metadata": {"annotations": {"a": "b"}}})
    assert things.get(key).meta.annotations == {"a": "b"}
    await things.delete(things.get(key))
    assert things.get(key).deleting

    await things.catch_up()
    assert things.get(key) is None


async def test_a_stale_view_changes_neither_its_object_nor_a_namesake(admin, watch, namespace):
    maps = await watch(admin)
    stale = await maps.create(config_map(namespace, "one"))
    whole = await admin.get(CONFIG_MAPS, stale.key)

    async def assert_refused():
        with pytest.raises(Conflict):
            await maps.patch(stale, {"data": {"from": "the past"}})
        with pytest.raises(Conflict):
            await maps.replace({**whole, "data": {"from": "the past"}})

    await maps.patch(stale, {"data": {"a": "b"}})
    await assert_refused()
    await maps.delete(stale)
    await assert_refused()
    namesake = await maps.create(config_map(namespace, "one"))
    await assert_refused()
    await maps.delete(stale)
    assert await maps.fetch(stale.key) == maps.get(stale.key) == namesake


async def test_a_finalizer_holds_an_object_until_it_is_removed(admin, watch, namespace):
    maps = await watch(admin)
    held = await maps.set_finalizer(await maps.create(config_map(namespace, "one")), "a.b/c", present=True)
    await maps.delete(held)
    assert (await maps.fetch(held.key)).deleting
    await maps.set_finalizer(maps.get(held.key), "a.b/c", present=False)
    await eventually(lambda: not names(maps))


async def test_a_status_is_written_once_for_each_change_whatever_the_server_prunes(widgets, namespace):
    key, moment = Key(namespace, "one"), datetime.now(UTC)
    for sent, kept in [
        ({"phase": None, "part": {"known": 1}}, {"part": {"known": 1}}),
        ({"phase": "Up", "part": {"known": 1}}, {"phase": "Up", "part": {"known": 1}}),
        ({"phase": "Up", "unknown": 1}, {"phase": "Up"}),
        ({"part": {"known": 2, "unknown": 1}}, {"part": {"known": 2}}),
    ]:
        moment += timedelta(minutes=1)
        written = await widgets.write_status(widgets.get(key), sent, stamp=("at", moment))
        assert written.status == kept | {"at": f"{moment:%FT%TZ}"}
        assert await widgets.write_status(written, sent, stamp=("at", moment + timedelta(hours=1))) is written


async def test_a_status_from_a_stale_view_is_refused(widgets, namespace):
    stale = widgets.get(Key(namespace, "one"))
    await widgets.write_status(stale, {"phase": "Up"})
    with pytest.raises(Conflict):
        await widgets.write_status(stale, {"phase": "Down"})
