"""Whether a deleted cluster's state may be erased from Redis, and for how long to try. No I/O."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from raycontroller.api import labels
from raycontroller.manifests.cluster import STORAGE_NAMESPACE, Cluster
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod

DEFAULT_TIMEOUT = 300
_MAX_TIMEOUT = 10**9
_LONGEST_JOB = timedelta(minutes=6)
"""The cleanup Job's deadline, and time for its Pod to stop."""


def cleanup_deadline(resource: RayObject) -> datetime:
    assert resource.meta.deleted
    seconds = 0
    with suppress(ValueError):
        seconds = int(resource.meta.annotations.get(labels.FT_DELETION_TIMEOUT, ""))
    return resource.meta.deleted + timedelta(
        seconds=min(seconds, _MAX_TIMEOUT) if seconds > 0 else DEFAULT_TIMEOUT
    )


def may_share_storage(one: Cluster, other: Cluster) -> bool:
    """Errs towards yes: keys left in Redis cost less than a live cluster's state.

    Two spellings of an address can be one server, so equal namespaces are enough.
    """
    if not (one.uses_redis and other.uses_redis):
        return False
    if one.storage_namespace and other.storage_namespace:
        return one.storage_namespace == other.storage_namespace
    # One comes from a Secret or the like. It will hardly be one that was made for the other alone.
    if any(map(_has_its_own_namespace, (one, other))):
        return False
    return not (one.redis_address and other.redis_address) or one.redis_address == other.redis_address


def must_wait_for(cluster: Cluster, deleted: Cluster, now: datetime) -> bool:
    """Whether the cleanup of `deleted` could still erase what a new head of `cluster` stores.

    Another namespace must not be able to hold a head back for good, by a deletion that it keeps from ending.
    Only a Job that is older than `cluster` is a danger, since `storage_user` stops any later one.
    """
    is_apart = cluster.meta.namespace != deleted.meta.namespace and now >= cluster.meta.created + _LONGEST_JOB
    return not is_apart and may_share_storage(cluster, deleted)


def _has_its_own_namespace(cluster: Cluster) -> bool:
    """Its UID, or one that its RayService derived from its name."""
    written = (cluster.head_variable(STORAGE_NAMESPACE) or {}).get("value", "")
    is_derived = cluster.serves and written.endswith(f")-{cluster.name}")
    return is_derived or cluster.storage_namespace == cluster.meta.uid


def storage_user(cluster: Cluster, others: Iterable[Cluster], heads: Iterable[Pod]) -> str | None:
    """Who else uses the cluster's storage namespace, going by specs and by what running heads began with."""
    for other in others:
        if (
            other.meta.uid != cluster.meta.uid
            and other.meta.deleted is None
            and may_share_storage(cluster, other)
        ):
            return f"RayCluster {other.meta.namespace}/{other.name}"
    for head in heads:
        started_with = head.meta.annotations.get(labels.EXTERNAL_STORAGE_NAMESPACE)
        if started_with and started_with == cluster.storage_namespace:
            return f"Pod {head.key}"
    return None
