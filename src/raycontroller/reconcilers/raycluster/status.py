"""A RayCluster's status, from what a pass saw and did. No I/O and no clock."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from raycontroller.api.validation import InvalidSpec
from raycontroller.kube.objects import Manifest, format_time
from raycontroller.manifests.scheduling.scheduler import UNSUPPORTED
from raycontroller.reconcilers.pods import Cause
from raycontroller.reconcilers.raycluster import conditions as types
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.reconcilers.raycluster.pod_writer import PodFailure
from raycontroller.reconcilers.raycluster.readiness import first_cause, suspension_cause
from raycontroller.runtime.conditions import STALLED, Condition, find_condition, is_true, render_conditions
from raycontroller.runtime.failures import Failure

_ONLY_TIME = ("PodMissing", "PodNotReady", "PodTerminating")


def shows_only_progress(status: Manifest, previous: Manifest) -> bool:
    """Whether Pods are on their way, and nothing has happened that anyone acts on."""

    def milestones(of: Manifest) -> set[str]:
        return {each["type"] for each in of.get("conditions", ()) if each["status"] == "True"}

    ready, before, after = find_condition(status, types.READY), milestones(previous), milestones(status)
    return bool(ready and ready.reason in _ONLY_TIME) and after in (before, before | {types.HEAD_POD_READY})


@dataclass(frozen=True)
class Report:
    observed: Observed
    blueprint: Blueprint | InvalidSpec
    head_service: Manifest | None = None
    failures: Sequence[Failure] = ()

    def status(self) -> Manifest:
        observed, previous = self.observed, self.observed.resource.status
        generation = observed.resource.meta.generation
        workers = [pod for pod in observed.pods if not pod.is_head]
        cause = self._cause()
        status = {
            # What follows from an invalid spec stays as it was.
            **(previous if isinstance(self.blueprint, InvalidSpec) else self._from_spec(self.blueprint)),
            "head": self._head(),
            **self._state(ready=cause is None),
            "availableWorkerReplicas": sum(pod.state.running for pod in workers),
            "readyWorkerReplicas": sum(pod.serving for pod in workers),
            "conditions": render_conditions(self._conditions(cause), previous, generation, observed.now),
            "observedGeneration": generation,
        }
        return {key: value for key, value in status.items() if value}

    @property
    def _suspended(self) -> bool:
        return self.observed.suspending and not self.observed.awaited

    def _cause(self) -> Cause | None:
        if isinstance(self.blueprint, InvalidSpec):
            return Cause(self.blueprint.reason, str(self.blueprint))
        cause = suspension_cause(self.observed) or first_cause(
            self.blueprint.spec, self.observed, self.failures
        )
        if cause is None and self.head_service is None:
            return Cause(
                "HeadServiceNotFound", f"Service {self.blueprint.cluster.head_service_name} is missing"
            )
        return cause

    def _from_spec(self, blueprint: Blueprint) -> Manifest:
        ports = self.head_service["spec"].get("ports", ()) if self.head_service else ()
        named = [port for port in ports if port.get("name")]
        return {
            **blueprint.totals,
            "outdatedPods": sum(map(blueprint.is_outdated, self.observed.pods)),
            "endpoints": {port["name"]: str(port.get("nodePort") or port["targetPort"]) for port in named},
        }

    def _head(self) -> Manifest:
        head, service = self.observed.head, self.head_service
        address = {"podName": head.name, "podIP": head.state.ip} if head else {}
        if service:
            ip = service["spec"].get("clusterIP", "")
            address["serviceName"] = service["metadata"]["name"]
            address["serviceIP"] = address.get("podIP", "") if ip == "None" else ip
        return {key: value for key, value in address.items() if value}

    def _state(self, *, ready: bool) -> Manifest:
        """Kueue reads `ready` as "holds resources", so that lasts until a suspension is complete."""
        previous = self.observed.resource.status
        state = "suspended" if self._suspended else "ready" if ready else previous.get("state")
        times = previous.get("stateTransitionTimes", {})
        if state and state != previous.get("state"):
            times = {**times, state: format_time(self.observed.now)}
        return {"state": state, "stateTransitionTimes": times}

    def _conditions(self, cause: Cause | None) -> Iterator[Condition]:
        yield Condition(types.READY, False, *cause) if cause else Condition(types.READY, True, "PodsReady")
        yield self._head_ready()
        yield self._provisioned()
        yield Condition(types.SUSPENDING, self.observed.suspending and not self._suspended, types.SUSPENDING)
        yield Condition(types.SUSPENDED, self._suspended, types.SUSPENDED)
        if of_pods := next((each for each in self.failures if isinstance(each, PodFailure)), None):
            yield Condition(types.REPLICA_FAILURE, True, of_pods.condition_reason, of_pods.message)
        # A hold is no fault, so it never hides one.
        if causes := [*filter(None, (self._obstacle(), self.observed.hold.cause))]:
            yield Condition(STALLED, True, causes[0].reason, "; ".join(text for _, text in causes))

    def _obstacle(self) -> Cause | None:
        if isinstance(self.blueprint, InvalidSpec):
            return Cause(self.blueprint.reason, str(self.blueprint))
        if other := next((each for each in self.failures if not isinstance(each, PodFailure)), None):
            return Cause(other.reason, other.message)
        caveat = self.blueprint.scheduling_caveat
        return Cause(UNSUPPORTED, caveat) if caveat else None

    def _head_ready(self) -> Condition:
        head = self.observed.head
        if head is None:
            return Condition(types.HEAD_POD_READY, False, "HeadPodNotFound", "There is no head Pod")
        if head.serving:
            return Condition(types.HEAD_POD_READY, True, "HeadPodRunningAndReady")
        if head.deleting:
            return Condition(
                types.HEAD_POD_READY, False, "HeadPodTerminating", f"Pod {head.name} is terminating"
            )
        own = head.state.unready or Condition("", False, "Unknown")
        return replace(own, type=types.HEAD_POD_READY, status=None if own.status is None else False)

    def _provisioned(self) -> Condition:
        observed = self.observed
        if self._suspended:
            return Condition(
                types.PROVISIONED, False, "RayClusterPodsProvisioning", "The cluster is suspended"
            )
        counted = (pod for pod in observed.pods if not observed.is_given_up(pod))
        all_ready = observed.head is not None and all(pod.serving for pod in counted)
        if all_ready or is_true(observed.resource.status, types.PROVISIONED):
            return Condition(
                types.PROVISIONED, True, "AllPodRunningAndReadyFirstTime", "All Pods have been ready"
            )
        return Condition(types.PROVISIONED, False, "RayClusterPodsProvisioning", "Pods are starting")
