import json

import pytest

from raycontroller.api.json_size import OBJECTS, VALUES, has_more


@pytest.mark.parametrize(
    ("value", "values", "objects"),
    [
        ([[], {}, 1], 5, 1),
        ({"a": "[,{" * 10, "b": {}}, 3, 2),
        (['"', ",,,", "\\", {}, "{{{"], 6, 1),
    ],
)
def test_marks_count_only_outside_strings(value, values, objects):
    data = json.dumps(value).encode()
    for marks, count in ((VALUES, values), (OBJECTS, objects)):
        assert (has_more(data, marks, count - 1), has_more(data, marks, count)) == (True, False)


def test_a_string_that_never_ends_is_left_to_the_parser():
    assert not has_more(b'["' + b'\\",' * 200_000, VALUES, 10)
