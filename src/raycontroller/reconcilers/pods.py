"""What the cache keeps of a Pod: whether it works and, if not, why."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from sys import intern
from typing import NamedTuple, Self

from raycontroller.api import labels
from raycontroller.kube.objects import Manifest, Meta, Object, parse_time
from raycontroller.manifests.ports import DASHBOARD
from raycontroller.runtime.conditions import Condition, find_condition, is_true

# What the kubelet calls a Pod that it ended for the node's sake.
_DISRUPTIONS = ("Evicted", "Preempting", "Shutdown", "NodeShutdown", "Terminated")
_STARTING = ("ContainerCreating", "PodInitializing")
# The value of a flag such as --dashboard-port, or that of a variable which the flag may refer to.
_PORT = re.compile(r"(?:^|-port[= ]['\"]?)([0-9]{1,5})\b")


class Cause(NamedTuple):
    reason: str
    message: str


class Death(NamedTuple):
    at: datetime
    disrupted: bool
    """Evicted or preempted, and so no fault of the Pod's."""


class Exit(NamedTuple):
    container: str
    code: int
    restarts: int


class PodState(NamedTuple):
    running: bool = False
    ready: bool = False
    ip: str = ""
    death: Death | None = None
    """Set once the first container can never run again."""
    trouble: Cause | None = None
    """What is wrong, as opposed to merely not finished starting."""
    unready: Condition | None = None
    """Of a head that is not ready: the Pod's own Ready condition, with its first container's cause."""
    exits: tuple[Exit, ...] = ()
    """Of a head: the containers that have ended and do not run again yet."""
    disrupted: bool = False
    """Evicted or preempted, or about to be."""


@dataclass(frozen=True, slots=True)
class Pod(Object):
    state: PodState
    node_ports: frozenset[int] | None = None
    """With hostNetwork, the ports that it names. The others at its address are anybody's on that node."""

    @classmethod
    def decode(cls, manifest: Manifest, previous: Self | None = None) -> Self:
        meta, status = Meta.of(manifest), manifest.get("status", {})
        running = status.get("phase") == "Running"
        disrupted = status.get("reason") in _DISRUPTIONS or is_true(status, "DisruptionTarget")
        is_head = meta.labels.get(labels.NODE_TYPE) == labels.HEAD
        # What names a Pod's ports cannot be edited.
        ports = previous.node_ports if previous else _node_ports(manifest.get("spec", {}))
        if running and is_true(status, "Ready"):
            ready = PodState(running=True, ready=True, ip=status.get("podIP", ""), disrupted=disrupted)
            return cls(meta, ready, ports)
        state = PodState(
            running=running,
            ip=status.get("podIP", ""),
            death=_death(manifest["spec"], status, meta.created, disrupted),
            trouble=_trouble(status),
            unready=_unready(status) if is_head else None,
            exits=tuple(_exits(status)) if is_head else (),
            disrupted=disrupted,
        )
        return cls(meta, state, ports)

    def has_port(self, port: int) -> bool:
        return self.node_ports is None or port in self.node_ports

    @property
    def is_head(self) -> bool:
        return self.meta.labels.get(labels.NODE_TYPE) == labels.HEAD

    @property
    def serving(self) -> bool:
        return self.state.ready and not self.deleting


def current_head(heads: Iterable[Pod]) -> Pod | None:
    """Of several, the oldest that is not being deleted."""
    return min(heads, key=lambda pod: (pod.deleting, pod.meta.created), default=None)


def pod_changed(old: Pod, new: Pod) -> bool:
    """Most of a kubelet's updates touch nothing that we keep."""
    before, after = old.meta, new.meta
    return (
        old.state != new.state
        or before.deleted != after.deleted
        or before.owner != after.owner
        or before.labels != after.labels
        or before.annotations != after.annotations
    )


def _node_ports(spec: Manifest) -> frozenset[int] | None:
    if not spec.get("hostNetwork"):
        return None
    ports, texts = set[int](), list[str]()
    for container in (*spec["containers"], *spec.get("initContainers", ())):
        ports.update(port["containerPort"] for port in container.get("ports", ()))
        texts += [*container.get("command", ()), *container.get("args", ())]
        texts += [entry.get("value", "") for entry in container.get("env", ())]
    if not any(f"--{DASHBOARD.param}" in text for text in texts):
        ports.add(DASHBOARD.default)
    return frozenset(ports.union(int(number) for text in texts for number in _PORT.findall(text)))


def _death(spec: Manifest, status: Manifest, created: datetime, disrupted: bool) -> Death | None:
    name = spec["containers"][0]["name"]
    states = {each["name"]: each.get("state", {}) for each in status.get("containerStatuses", ())}
    terminated = states.get(name, {}).get("terminated")
    never_restarts = status.get("phase") == "Running" and spec.get("restartPolicy") == "Never"
    if status.get("phase") not in ("Failed", "Succeeded") and not (terminated and never_restarts):
        return None
    return Death(max(created, parse_time((terminated or {}).get("finishedAt")) or created), disrupted)


def _exits(status: Manifest) -> Iterator[Exit]:
    for container in status.get("containerStatuses", ()):
        state = container.get("state", {})
        if ended := (container.get("lastState", {}) if "waiting" in state else state).get("terminated"):
            yield Exit(container["name"], ended.get("exitCode", 0), container.get("restartCount", 0))


def _trouble(status: Manifest) -> Cause | None:
    scheduled = find_condition(status, "PodScheduled")
    if scheduled and scheduled.status is False:
        return Cause(intern(scheduled.reason or "Unschedulable"), intern(scheduled.message))
    if status.get("reason"):
        return Cause(status["reason"], status.get("message", ""))
    containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    return next(filter(None, map(_container_trouble, containers)), None)


def _container_trouble(container: Manifest) -> Cause | None:
    if container.get("ready"):
        return None
    state = container.get("state", {})
    waiting = state.get("waiting", {})
    if waiting.get("reason") not in (None, "CrashLoopBackOff", *_STARTING):
        return Cause(
            intern(waiting["reason"]), f"container {container['name']}: {waiting.get('message', '')}"
        )
    # The last exit stays the cause through the restart. Its message may quote the log, so is left out.
    if ended := state.get("terminated") or container.get("lastState", {}).get("terminated"):
        how = f"exited with code {ended.get('exitCode')} ({ended.get('reason', 'Error')})"
        return Cause("ContainerCrashed", f"container {container['name']} {how}")
    return None


def _unready(status: Manifest) -> Condition | None:
    ready = find_condition(status, "Ready")
    if ready is None or ready.reason != "ContainersNotReady":
        return ready
    for container in status.get("containerStatuses", ()):
        state = container.get("state", {})
        if stopped := state.get("waiting") or state.get("terminated"):
            detail = (
                stopped.get("message", "") if "waiting" in state else f"exit code {stopped.get('exitCode')}"
            )
            message = f"{ready.message}; {container['name']}: {detail}".removesuffix(": ")
            return Condition(ready.type, ready.status, stopped.get("reason", ""), message)
    return ready
