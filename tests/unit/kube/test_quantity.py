from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raycontroller.kube.quantity import format_quantity, parse_quantity


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        (2, "2"),
        (0.1, "0.1"),
        ("500m", "0.5"),
        ("+.5", "0.5"),
        ("-1k", "-1000"),
        ("1.5Gi", "1610612736"),
        ("8Ei", "9223372036854775808"),
        ("129e6", "129000000"),
        ("129E6", "129000000"),
        ("1E", "1000000000000000000"),
        ("250000u", "0.25"),
        ("1n", "0.001"),
        (" 4Ki\n", "4096"),
    ],
)
def test_every_spelling_that_kubernetes_has_is_parsed(text, amount):
    assert parse_quantity(text) == Decimal(amount)


@pytest.mark.parametrize(
    "text", ["", "Gi", "1GB", "1K", "1Zi", "1 Gi", "1e3Ki", "1e1.5", "٣", "NaN", "1\n2", True]
)
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match=r"not a quantity|Invalid"):
        parse_quantity(text)


@pytest.mark.parametrize("text", ["1e25", "1e999999999", "1e" + "9" * 10_000, "9" * 1_000_000], ids=len)
def test_an_absurd_amount_is_refused(text):
    with pytest.raises(ValueError, match="Invalid numerical value"):
        parse_quantity(text)


@pytest.mark.parametrize(
    ("amount", "decimal", "binary"),
    [
        ("0", "0", "0"),
        ("0.0001", "1m", "1m"),
        ("1.5", "1500m", "1500m"),
        ("1000", "1k", "1k"),
        ("2000", "2k", "2000"),
        ("-2048", "-2048", "-2Ki"),
        ("1024.5", "1024500m", "1024500m"),
        ("1610612736", "1610612736", "1536Mi"),
        ("1e21", "1000E", "953674316406250Mi"),
    ],
)
def test_the_largest_suffix_that_leaves_a_whole_number_is_used(amount, decimal, binary):
    assert format_quantity(Decimal(amount)) == decimal
    assert format_quantity(Decimal(amount), binary=True) == binary


@given(st.decimals(-(10**20), 10**20, places=3), st.booleans())
def test_formatting_loses_nothing(amount, binary):
    assert parse_quantity(format_quantity(amount, binary=binary)) == amount
