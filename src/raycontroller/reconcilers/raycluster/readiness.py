"""Whether a cluster works now and, if not, the first thing in its way."""

from collections.abc import Iterator, Sequence

from raycontroller.api.raycluster import RayClusterSpec
from raycontroller.reconcilers.pods import Cause, Pod
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.runtime.failures import Failure


def suspension_cause(observed: Observed) -> Cause | None:
    if not observed.suspending:
        return None
    if observed.awaited:
        oldest = min(observed.awaited, key=lambda pod: (not observed.is_stuck(pod), pod.name))
        return _stuck(oldest) if observed.is_stuck(oldest) else Cause("Suspending", "Pods are being deleted")
    if observed.hold.suspension:
        return observed.hold.cause
    field = "suspend" if observed.resource.spec.get("suspend") else "idleSuspend"
    return Cause("Suspended", f"spec.{field} is true") if observed.wants_suspension else None


def first_cause(spec: RayClusterSpec, observed: Observed, failures: Sequence[Failure]) -> Cause | None:
    """None if the head is ready, and so are as many workers as each group asks for."""
    head = observed.head
    lacking = [] if head and head.serving and len(observed.heads) == 1 else [("The head Pod", observed.heads)]
    for group in spec.worker_group_specs:
        pods = observed.workers.get(group.group_name, [])
        if sum(pod.serving for pod in pods) < group.desired_pods:
            lacking.append((f"A Pod of group {group.group_name}", pods))
    if not lacking:
        return None

    unready = [
        pod for _, pods in lacking for pod in sorted(pods, key=lambda pod: pod.name) if not pod.serving
    ]
    return next(
        _causes(observed, failures, unready), Cause("PodMissing", f"{lacking[0][0]} does not exist yet")
    )


def _causes(observed: Observed, failures: Sequence[Failure], unready: Sequence[Pod]) -> Iterator[Cause]:
    """What needs a person comes before what only needs time, and the head before workers."""
    yield from _head_causes(observed)
    for pod in unready:
        if pod.state.trouble and not pod.deleting:
            yield Cause(pod.state.trouble.reason, f"Pod {pod.name}: {pod.state.trouble.message}")
    yield from (Cause(failure.reason, failure.message) for failure in failures)
    for pod in unready:
        if pod.deleting and not observed.is_stuck(pod):
            yield Cause("PodTerminating", f"Pod {pod.name} is terminating, and is replaced once it is gone")
        elif not pod.deleting:
            yield Cause("PodNotReady", f"Pod {pod.name} is not ready yet")


def _head_causes(observed: Observed) -> Iterator[Cause]:
    head, foreign = observed.head, observed.foreign_head
    if len(observed.heads) > 1:
        names = ", ".join(sorted(pod.name for pod in observed.heads))
        yield Cause("MultipleHeadPods", f"Pods {names} are all heads; delete all but one")
    if head and observed.is_stuck(head):
        yield _stuck(head)
    if head is None and observed.head_is_final:
        yield Cause("HeadPodNotFound", "The head Pod is gone, and an annotation forbids another")
    if head is None and foreign:
        advice = "waiting for it to go" if foreign.deleting else "delete it"
        yield Cause("ForeignHeadPod", f"Pod {foreign.name} is labelled as the head but is not ours; {advice}")


def _stuck(pod: Pod) -> Cause:
    return Cause(
        "HeadPodStuck" if pod.is_head else "PodStuck",
        f"Pod {pod.name} is still terminating well past its grace period. Check its finalizers and its node, "
        "and force its deletion only once it cannot be running",
    )
