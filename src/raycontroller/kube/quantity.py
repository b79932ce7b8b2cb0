"""Kubernetes quantities, such as `500m` and `4Gi`."""

import re
from decimal import ROUND_UP, Decimal
from types import SimpleNamespace

from raycontroller.kube.library import import_alone

_lightkube = import_alone(
    "lightkube",
    "utils.quantity",
    {"core.internal_models": {"core_v1": SimpleNamespace(ResourceRequirements=object)}},
)

_NUMBER = r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)"
QUANTITY_PATTERN = rf"^{_NUMBER}([KMGTPE]i|[numkMGTPE]|[eE]{_NUMBER})?$"

# Kubernetes has spellings that lightkube lacks: 1n, 1u, 1E3 and -.5.
_RARE_SPELLING = re.compile(r"[nu]|E(?=[-+0-9])|(?<=[-+])\.")
_RESPELLED = {"n": "e-9", "u": "e-6", "E": "e", ".": "0."}

_DECIMAL_SUFFIXES = ("m", "", "k", "M", "G", "T", "P", "E")
_BINARY_SUFFIXES = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


def parse_quantity(value: str | int | float) -> Decimal:
    """The exact amount, rounded up to thousandths. Bad text, and 1e25 or more, is a ValueError."""
    text = str(value).strip()
    if not re.match(QUANTITY_PATTERN, text):
        raise ValueError(f"{text[:40]!r} is not a quantity such as 2, 500m or 4Gi")
    amount: Decimal = _lightkube.parse_quantity(_RARE_SPELLING.sub(lambda rare: _RESPELLED[rare[0]], text))
    return amount


def format_quantity(amount: Decimal | int, *, binary: bool = False) -> str:
    """The text that Kubernetes would store: a whole number with the largest suffix that keeps it whole."""
    thousandths = int((Decimal(amount) * 1000).to_integral_value(ROUND_UP))
    if thousandths == 0:
        return "0"
    whole, fraction = divmod(thousandths, 1000)
    if binary and not fraction and abs(whole) >= 1024:
        return _with_suffix(whole, 1024, _BINARY_SUFFIXES)
    return _with_suffix(thousandths, 1000, _DECIMAL_SUFFIXES)


def _with_suffix(number: int, base: int, suffixes: tuple[str, ...]) -> str:
    power = max(power for power in range(len(suffixes)) if number % base**power == 0)
    return f"{number // base**power}{suffixes[power]}"
