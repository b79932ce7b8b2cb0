import pytest

from raycontroller.apiserver.bodies import parse_json
from raycontroller.apiserver.errors import Failure
from raycontroller.apiserver.limits import MAX_DEPTH, MAX_VALUES
from raycontroller.apiserver.openapi import openapi_document
from raycontroller.apiserver.page import render_page
from raycontroller.apiserver.replies import warning_headers


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_body_is_read_as_editors_save_it(encoding):
    assert parse_json('{"note":\r\n"café"}\r\n'.encode(encoding)) == {"note": "café"}


def test_a_body_may_reach_the_limits():
    assert parse_json(b"[" * MAX_DEPTH + b"1" + b"]" * MAX_DEPTH)
    assert len(parse_json(b"[" + b"1," * (MAX_VALUES - 2) + b"1]")) == MAX_VALUES - 1


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "is not JSON: line 1"),
        (b'{"a": 1,\n}', "is not JSON: line"),
        (b'{"a": "\xe9"}', "is not UTF-8 text, at byte 7"),
        (b'{"a": 1, "a": 2}', "has the key 'a' twice"),
        (b'"\\ud800"', "has .* half of a surrogate pair"),
        (b"1" * 30, "has an integer of over 64 bits"),
        (b"1" * 5000, "has a number that is too long"),
        (b"[" * (MAX_DEPTH + 1) + b"1" + b"]" * (MAX_DEPTH + 1), "is nested more than 64 levels"),
        (b"[" * 500_000, "is nested more than 64 levels"),
        (b"[" + b"1," * MAX_VALUES + b"1]", "has more than 50,000 values"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_body_is_refused_with_its_cause(body, cause):
    with pytest.raises(Failure, match=f"^body: {cause}"):
        parse_json(body)


def test_a_warning_stays_one_line_of_ascii_and_there_are_never_many():
    assert warning_headers(['a"\r\nX: é']) == ['299 - "a\\"\\r\\nX: \\u00e9"']
    assert warning_headers([str(number) for number in range(100)])[20:] == ['299 - "and 80 more"']


def test_text_on_the_page_stays_text():
    document = openapi_document()
    page = render_page(document | {"info": {"title": "<b>", "description": "`<i>`"}})
    assert "<h1>&lt;b&gt;</h1><p><code>&lt;i&gt;</code></p>" in page
