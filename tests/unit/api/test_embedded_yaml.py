import json

import pytest

from raycontroller.api.embedded_yaml import MAX_DEPTH, InvalidYAML, parse_mapping

# The right-hand sides are what sigs.k8s.io/yaml v1.6.0 gives.
SCALARS = {
    "2024-01-31": '"2024-01-31"',
    "2024-01-31T10:00:00Z": '"2024-01-31T10:00:00Z"',
    "1e3": "1000",
    "1.0": "1",
    "1.10": "1.1",
    ".5": "0.5",
    "1e999": '"1e999"',
    "0755": "493",
    "0o17": "15",
    "089": "89",
    "-0x1F": "-31",
    "0b11": "3",
    "1_000": "1000",
    "._1": '"._1"',
    "_1": '"_1"',
    "1:30": '"1:30"',
    "1.2.3": '"1.2.3"',
    "18446744073709551615": "18446744073709551615",
    "y": "true",
    "No": "false",
    "OFF": "false",
    "yEs": '"yEs"',
    "'yes'": '"yes"',
    "~": "null",
    "": "null",
    "=": '"="',
    "!!str 1": '"1"',
    "!!float '1'": "1",
    "!!binary aGk=": '"hi"',
    "!custom 1": '"1"',
    "|\n  1": '"1"',
}
DOCUMENTS = {
    "1: a\nyes: b\n1.5: c": {"1": "a", "true": "b", "1.5": "c"},
    "a: 1\na: 2": {"a": 2},
    "a: 1\n---\nb: 2": {"a": 1},
    "a: &x {k: 1, l: 1}\nb: {<<: *x, l: 2}": {"a": {"k": 1, "l": 1}, "b": {"k": 1, "l": 2}},
    "k: 0\n<<: [{k: 1}, {k: 2, l: 2}]": {"k": 1, "l": 2},
    "'<<': 1": {"<<": 1},
    "\ufeffa: 1\r\nb: é\r\n": {"a": 1, "b": "é"},
    "# nothing": {},
}


@pytest.mark.parametrize(("text", "wanted"), SCALARS.items())
def test_a_scalar_gives_the_json_that_go_gives(text, wanted):
    assert json.dumps(parse_mapping(f"key: {text}")["key"]) == wanted


@pytest.mark.parametrize(("text", "wanted"), DOCUMENTS.items())
def test_a_document_gives_the_json_that_go_gives(text, wanted):
    assert parse_mapping(text) == wanted


def doubling(levels):
    return "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(levels))


def chain(levels):
    return "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(levels))


FAULTS = {
    "syntax": ("a: 1\nb: hunter2: c", "line 2: mapping values are not allowed"),
    "tab": ("a:\n\tb: hunter2", "line 2: found character that cannot start any token"),
    "control character": ("a: 1\nb: hunter2\x01", "line 2: control characters"),
    "unknown alias": ("a: *hunter2", "line 1: an alias has no finished anchor"),
    "cycle": ("a: &hunter2 [*hunter2]", "line 1: an alias has no finished anchor"),
    "wrong tag": ("a: !!int hunter2", "line 1: a value does not fit its tag"),
    "infinity": ("a: .inf", "JSON has no infinity"),
    "list as key": ("[hunter2]: a", "a key must be"),
    "merge of text": ("<<: hunter2", "<< takes a mapping"),
    "no mapping": ("hunter2", "must be a YAML mapping"),
    "size": ("a: " + "x" * 2**20, "larger than 1 MiB"),
    "nesting": ("[" * 100 + "]" * 100, "nested more than"),
    "endless nesting": ("[" * 500_000, "line 1: .*nest"),
    "nesting by aliases": (chain(MAX_DEPTH), "nested more than"),
    "alias bomb": (doubling(40), "all that aliases repeat"),
    "long text repeated": (f"a: &a {'x' * 500_000}\nb: [*a, *a]", "all that aliases repeat"),
}


@pytest.mark.parametrize(("text", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_gives_its_cause_and_quotes_nothing(text, message):
    with pytest.raises(InvalidYAML, match=message) as caught:
        parse_mapping(text)
    assert "hunter2" not in str(caught.value)
