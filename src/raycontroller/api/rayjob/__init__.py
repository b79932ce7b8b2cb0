"""The RayJob kind."""

from raycontroller.api.rayjob.deletion import DeletionCondition, DeletionRule, DeletionStrategy, Policy
from raycontroller.api.rayjob.spec import SUBMITTER_CONTAINER, RayJobSpec, SubmissionMode
from raycontroller.api.rayjob.status import FINISHED, RayJobStatus, Reason, State

__all__ = [
    "FINISHED",
    "SUBMITTER_CONTAINER",
    "DeletionCondition",
    "DeletionRule",
    "DeletionStrategy",
    "Policy",
    "RayJobSpec",
    "RayJobStatus",
    "Reason",
    "State",
    "SubmissionMode",
]
