"""The types of a RayService's conditions, and the reasons that decisions read back."""

READY = "Ready"
UPGRADING = "UpgradeInProgress"
SUSPENDED = "Suspended"
SUSPENDING = "Suspending"

# Present only while true.
AWAITING_PROMOTION = "AwaitingPromotion"
DEGRADED = "Degraded"
"""The active cluster does not run its applications as it should."""
ROLLING_BACK = "RollbackInProgress"
"""The exception: a suspension states it as false."""

# Reasons of Ready.
INITIALIZING = "Initializing"
TIMED_OUT = "InitializingTimeout"

# A reason of Degraded, and of an Event.
ROLLED_BACK = "ApplicationRolledBack"
