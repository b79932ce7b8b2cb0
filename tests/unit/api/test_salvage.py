import pytest

from raycontroller.api.validation.salvage import salvage_field


@pytest.mark.parametrize(
    ("spec", "default", "read"),
    [
        ({"a": {"b": True}}, False, True),
        ({"a": {"b": "false"}}, True, False),
        ({"a": {"b": "5"}}, 60, 5),
        ({"a": {"b": ["x"]}}, 60, 60),
        ({"a": {"b": 5}}, "", ""),
        ({"a": "b"}, False, False),
        ({}, 60, 60),
    ],
)
def test_a_field_is_read_as_a_model_would_or_counts_as_unset(spec, default, read):
    assert salvage_field(spec, "a", "b", default=default) == read
