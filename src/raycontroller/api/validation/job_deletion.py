"""Rules for what is removed after a job."""

from collections.abc import Set
from typing import get_args

from raycontroller.api.gates import Gate
from raycontroller.api.model import MAX_INT32
from raycontroller.api.rayjob import DeletionRule, DeletionStrategy, Policy, RayJobSpec
from raycontroller.api.rayjob.deletion import ONE_STATUS, ONE_STYLE
from raycontroller.api.validation.errors import Problem, Problems, under
from raycontroller.api.validation.features import needs_gate

_TTL_RANGE = f"must be from 0 to {MAX_INT32}"


def check_deletion(spec: RayJobSpec, gates: Set[Gate]) -> Problems:
    if not 0 <= spec.ttl_seconds_after_finished <= MAX_INT32:
        yield Problem("ttlSecondsAfterFinished", _TTL_RANGE)
    if spec.ttl_seconds_after_finished and not spec.shutdown_after_job_finishes:
        yield Problem("ttlSecondsAfterFinished", "needs shutdownAfterJobFinishes; set that, or remove this")
    if strategy := spec.deletion_strategy:
        yield from needs_gate("deletionStrategy", Gate.RAY_JOB_DELETION_POLICY, gates)
        check = _check_rules if strategy.deletion_rules else _check_by_result
        yield from under("deletionStrategy", check(spec, strategy))


def _check_by_result(spec: RayJobSpec, strategy: DeletionStrategy) -> Problems:
    for name, given in (("onSuccess", strategy.on_success), ("onFailure", strategy.on_failure)):
        field = f"{name}.policy"
        if given is None:
            yield Problem("", ONE_STYLE)
        elif given.policy is None:
            yield Problem(field, "is required")
        elif given.policy == "DeleteNone" and spec.shutdown_after_job_finishes:
            yield Problem(field, "DeleteNone contradicts shutdownAfterJobFinishes; remove one of them")
        else:
            yield from _check_policy(spec, field, given.policy)


def _check_rules(spec: RayJobSpec, strategy: DeletionStrategy) -> Problems:
    if strategy.on_success or strategy.on_failure:
        yield Problem("", ONE_STYLE)
    if spec.shutdown_after_job_finishes:
        yield Problem("deletionRules", "take the place of shutdownAfterJobFinishes; remove one of them")
    earlier: list[DeletionRule] = []
    for index, rule in enumerate(strategy.deletion_rules):
        field, condition = f"deletionRules[{index}]", rule.condition
        yield from _check_policy(spec, f"{field}.policy", rule.policy)
        if bool(condition.job_status) == bool(condition.job_deployment_status):
            yield Problem(f"{field}.condition", ONE_STATUS)
        if not 0 <= condition.ttl_seconds <= MAX_INT32:
            yield Problem(f"{field}.condition.ttlSeconds", _TTL_RANGE)
        for other in earlier:
            if other.condition.job_status == condition.job_status:
                yield from under(field, _check_pair(other, rule))
        earlier.append(rule)


def _check_pair(*rules: DeletionRule) -> Problems:
    """Two rules for the same result."""
    weaker, stronger = sorted(rules, key=lambda rule: get_args(Policy).index(rule.policy))
    if weaker.policy == stronger.policy:
        yield Problem("policy", f"another rule has {weaker.policy} for the same result; keep one")
    if weaker.policy != "DeleteNone" and weaker.condition.ttl_seconds > stronger.condition.ttl_seconds:
        yield Problem("condition.ttlSeconds", f"{weaker.policy} must not come later than {stronger.policy}")


def _check_policy(spec: RayJobSpec, field: str, policy: Policy) -> Problems:
    if spec.cluster_selector and policy in ("DeleteCluster", "DeleteWorkers"):
        yield Problem(field, f"{policy} needs a cluster of the job's own; remove it, or clusterSelector")
    if policy == "DeleteWorkers" and spec.ray_cluster_spec and spec.ray_cluster_spec.autoscaling:
        yield Problem(
            field, "DeleteWorkers does not work with autoscaling, which removes idle workers itself"
        )
