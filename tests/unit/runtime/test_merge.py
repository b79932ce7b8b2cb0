import pytest

from raycontroller.runtime.merge import OUR_FIELDS, claim, merge


def service(annotations=None, finalizers=None, **spec):
    metadata = {"name": "s", "annotations": annotations or {}} | (
        {"finalizers": finalizers} if finalizers else {}
    )
    return {"metadata": metadata, "spec": spec}


def edited(before, after, **theirs):
    """The spec after we want `after`, where we made `before` and others then set `theirs`."""
    live = claim(service(**before))
    live["spec"] = live["spec"] | theirs
    return merge(live, claim(service(**after)))["spec"]


@pytest.mark.parametrize(
    ("before", "after", "theirs", "result"),
    [
        ({"a": 1}, {"a": 2}, {"b": 3}, {"a": 2, "b": 3}),
        ({"a": 1}, {}, {"b": 3}, {"b": 3}),
        ({"a": 1}, {"a": 0}, {}, {"a": 0}),
        ({}, {"a": 0, "b": False, "c": "", "d": []}, {}, {"a": 0}),
        ({"map": {"a": 1}}, {}, {"map": {"a": 1, "b": 2}}, {"map": {"b": 2}}),
        ({"map": {"a": 1}}, {}, {}, {}),
        (
            {"selector": {"a": 1}},
            {"selector": {"a": 1}},
            {"selector": {"a": 1, "b": 2}},
            {"selector": {"a": 1}},
        ),
        ({"rules": [{"host": "h", "a": 1}]}, {"rules": [{"a": 1}]}, {}, {"rules": [{"a": 1}]}),
        (
            {"ports": [{"name": "old", "port": 1}, {"name": "kept", "port": 2}]},
            {"ports": [{"name": "kept", "port": 3}]},
            {
                "ports": [
                    {"name": "old", "port": 1, "nodePort": 7},
                    {"name": "kept", "nodePort": 8},
                    {"name": "x"},
                ]
            },
            {"ports": [{"name": "kept", "port": 3, "nodePort": 8}, {"name": "x"}]},
        ),
        (
            {},
            {"ports": [{"name": "ours", "port": 1}]},
            {"ports": [{"name": "renamed", "port": 1}, {"name": "udp", "port": 1, "protocol": "UDP"}]},
            {"ports": [{"name": "udp", "port": 1, "protocol": "UDP"}, {"name": "ours", "port": 1}]},
        ),
    ],
)
def test_our_fields_follow_us_and_the_rest_stay(before, after, theirs, result):
    assert edited(before, after, **theirs) == result


def test_a_finalizer_that_someone_added_stays():
    wanted = claim(service(finalizers=["ours"]))
    live = {**wanted, "metadata": {**wanted["metadata"], "finalizers": ["theirs", "ours"]}}
    assert merge(live, wanted) == live


@pytest.mark.parametrize("note", ["", "[]", '{"spec": 1}', '{"spec": {"b": {"c": {}}}}'])
def test_a_spoiled_note_is_written_afresh(note):
    wanted = claim(service(a=1))
    assert merge(service({OUR_FIELDS: note}, a=2), wanted) == wanted
