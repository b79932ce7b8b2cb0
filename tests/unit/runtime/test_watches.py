import pytest

from raycontroller.informers.store import Change
from raycontroller.kube.objects import Key, Object
from raycontroller.kube.resources import JOBS
from raycontroller.runtime.watches import intent_changed, itself, owned
from tests.unit.kube.scripted import config_map


def thing(**metadata):
    return Object.decode(config_map("one", **metadata))


def child(**differences):
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": "1", "controller": True}
    return thing(ownerReferences=[owner | differences])


@pytest.mark.parametrize(
    ("old", "new", "woken"),
    [
        (None, child(), ["job"]),
        (child(), None, ["job"]),
        (child(), child(name="other"), ["job", "other"]),
        (None, child(apiVersion="batch/v2", uid="2"), ["job"]),
        (None, child(apiVersion="other/v1"), []),
        (None, child(kind="CronJob"), []),
        (None, child(controller=False), []),
        (None, thing(), []),
    ],
)
def test_a_child_wakes_its_old_and_new_controller_by_group_and_kind(old, new, woken):
    assert owned(None, by=JOBS).keys(Change(old, new)) == {Key("a", name) for name in woken}


@pytest.mark.parametrize(
    ("change", "wakes"),
    [
        (Change(thing(), thing(version=2)), False),
        (Change(thing(), thing(generation=2)), True),
        (Change(thing(), thing(labels={"a": "b"})), True),
        (Change(thing(), thing(annotations={"a": "b"})), True),
        (Change(thing(), thing(finalizers=["a/b"])), True),
        (Change(thing(), thing(deletionTimestamp="2026-01-02T00:00:00Z")), True),
        (Change(None, thing()), True),
        (Change(thing(), None), True),
        (Change(thing(), thing(), routine=True), True),
    ],
)
def test_a_predicate_filters_only_updates(change, wakes):
    assert itself(None, when=intent_changed).keys(change) == ({Key("a", "one")} if wakes else set())
