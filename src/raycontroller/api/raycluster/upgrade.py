"""How an edit of the spec reaches Pods that already run."""

from typing import Literal, NamedTuple

from pydantic import Field

from raycontroller.api.model import IntOrPercent, Model


class RolloutLimits(NamedTuple):
    """In replicas of one group."""

    unavailable: int
    surge: int


class RollingUpdate(Model):
    max_unavailable: IntOrPercent = Field(
        "25%",
        description="Replicas of each group that may be down, as a number or a percentage (rounded down).",
    )
    max_surge: IntOrPercent = Field(
        "25%",
        description="Extra replicas that each group may run, as a number or a percentage (rounded up). "
        "There is no surge with autoscaling.",
    )

    def limits(self, replicas: int, *, may_surge: bool = True) -> RolloutLimits:
        """As on a Deployment, one replica may be down when both come to zero, so that an update ends."""
        surge = scaled(self.max_surge, replicas, round_up=True) if may_surge else 0
        unavailable = scaled(self.max_unavailable, replicas, round_up=False)
        return RolloutLimits(unavailable if unavailable or surge else 1, surge)


class UpgradeStrategy(Model):
    type: Literal["None", "Recreate", "RollingUpdate"] | None = Field(
        None,
        description="With `None`, the default, only new Pods get an edit. `Recreate` replaces all Pods at "
        "once. `RollingUpdate` replaces the Pods of the groups that changed, a few at a time.",
    )
    rolling_update: RollingUpdate = Field(RollingUpdate(), description="The pace of a `RollingUpdate`.")


def scaled(amount: int | str, total: int, *, round_up: bool) -> int:
    """A number as it is, or a percentage of `total`."""
    if isinstance(amount, int):
        return amount
    return (int(amount.removesuffix("%")) * total + (99 if round_up else 0)) // 100
