"""Small edits of a container or a Pod spec, made in place. What the user wrote is kept."""

from collections.abc import Iterable

from raycontroller.kube.objects import Manifest

LOGS_PATH = "/tmp/ray"


def variable(name: str, value: object) -> Manifest:
    return {"name": name, "value": str(value)}


def field_variable(name: str, path: str) -> Manifest:
    return {"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}


def find_variable(env: Iterable[Manifest], name: str) -> Manifest | None:
    """The entry that takes effect, which is the last."""
    return {entry["name"]: entry for entry in env}.get(name)


def literal(entry: Manifest | None) -> str | None:
    """A variable's value, unless only the kubelet can tell it."""
    if entry is None or "valueFrom" in entry or "$(" in entry.get("value", ""):
        return None
    return str(entry.get("value", ""))


def append(parent: Manifest, key: str, items: Iterable[Manifest]) -> None:
    if combined := [*parent.get(key, ()), *items]:
        parent[key] = combined


def add_missing(parent: Manifest, key: str, items: Iterable[Manifest], by: str = "name") -> None:
    taken = {item.get(by) for item in parent.get(key, ())}
    append(parent, key, (item for item in items if item[by] not in taken))


def mount(pod: Manifest, container: Manifest, volume: Manifest, path: str, **options: object) -> None:
    """Does nothing if `path` is mounted already. A volume that has the same name is reused."""
    if all(other["mountPath"].rstrip("/") != path.rstrip("/") for other in container.get("volumeMounts", ())):
        append(container, "volumeMounts", [{**options, "name": volume["name"], "mountPath": path}])
        add_missing(pod, "volumes", [volume])


def mount_logs(pod: Manifest, container: Manifest) -> None:
    """Puts Ray's logs on a volume, so that a sidecar can share them."""
    mount(pod, container, {"name": "ray-logs", "emptyDir": {}}, LOGS_PATH)


def requests(pod: Manifest) -> list[tuple[str, str]]:
    """What each container requests. As for the scheduler, a limit stands in for a missing request."""
    resources = [container.get("resources", {}) for container in pod["containers"]]
    merged = [each.get("limits", {}) | each.get("requests", {}) for each in resources]
    return [(name, str(amount)) for each in merged for name, amount in each.items()]


def fixed_resources(cpu: str, memory: str) -> Manifest:
    return {"limits": {"cpu": cpu, "memory": memory}, "requests": {"cpu": cpu, "memory": memory}}
