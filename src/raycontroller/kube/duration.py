"""Durations as Kubernetes and Go's flags write them, such as `1m30s` or `0.5s`."""

import re

# durationpy would also take days, weeks and years, and the typo `5mm` for five months.
_SECONDS_IN = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = rf"([0-9]{{1,9}}|[0-9]{{0,9}}\.[0-9]{{1,9}})({'|'.join(_SECONDS_IN)})"


def duration_seconds(text: str) -> float | None:
    """None for anything else, a negative duration included."""
    if not re.fullmatch(f"(?:{_PART})+", text):
        return None
    return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in re.findall(_PART, text))
