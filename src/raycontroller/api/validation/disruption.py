"""Rules for the settings that limit how many Pods are down at once."""

import re

from raycontroller.api.model import MAX_INT32
from raycontroller.api.raycluster import PodDisruptionBudget, RayClusterSpec
from raycontroller.api.validation.errors import Problem, Problems, under

_PERCENTAGE = re.compile(r"([0-9]{1,9})%")


def check_upgrade_strategy(spec: RayClusterSpec) -> Problems:
    strategy = spec.upgrade_strategy
    if strategy.type == "RollingUpdate":
        yield from under("upgradeStrategy.rollingUpdate", _check_pace(spec))
    elif "rolling_update" in strategy.model_fields_set:
        yield Problem(
            "upgradeStrategy.rollingUpdate", "has no effect; set upgradeStrategy.type to RollingUpdate"
        )


def check_budget(budget: PodDisruptionBudget) -> Problems:
    if (budget.min_available is None) == (budget.max_unavailable is None):
        yield Problem("", "set exactly one of minAvailable and maxUnavailable")
    yield from _check_amount("minAvailable", budget.min_available)
    yield from _check_amount("maxUnavailable", budget.max_unavailable)


def _check_pace(spec: RayClusterSpec) -> Problems:
    pace = spec.upgrade_strategy.rolling_update
    yield from _check_amount("maxUnavailable", pace.max_unavailable)
    yield from _check_amount("maxSurge", pace.max_surge, max_percent=MAX_INT32)
    if _is_zero(pace.max_unavailable):
        if spec.autoscaling:
            yield Problem("maxUnavailable", "must be above 0 with autoscaling, where there is no surge")
        if _is_zero(pace.max_surge):
            yield Problem("maxUnavailable", "must be above 0 when maxSurge is 0, or no Pod could be replaced")


def _check_amount(field: str, amount: int | str | None, max_percent: int = 100) -> Problems:
    if isinstance(amount, int) and amount < 0:
        yield Problem(field, "must be 0 or more")
    elif isinstance(amount, str):
        if not (percentage := _PERCENTAGE.fullmatch(amount)):
            yield Problem(field, "must be a whole number without quotes, or a percentage such as 25%")
        elif int(percentage[1]) > max_percent:
            yield Problem(field, f"must be at most {max_percent}%")


def _is_zero(amount: int | str) -> bool:
    return int(str(amount).removesuffix("%")) == 0
