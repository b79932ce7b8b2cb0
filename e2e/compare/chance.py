"""Replaces what differs from one run to the next: generated names, uids, addresses, tokens and ticks."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from raycontroller.api import labels
from raycontroller.insight.kinds import RAY_KINDS
from raycontroller.kube.objects import Manifest

_ALLOCATED = ("clusterIP", "clusterIPs", "healthCheckNodePort", "nodePort")
_SERVER_METADATA = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "uid")
# Times, addresses, wording, and the copy of a status that is compared at its source.
_PASSING_STATUS = (
    *("jobStatusCheckFailureStartTime", "lastScheduleTime", "lastUpdateTime", "startTime"),
    *("stateTransitionTimes", "podName", "serviceIP", "message", "rayClusterStatus"),
)
_SUFFIX = 5
"""The length of the random end of a generated name."""
_POD_PREFIX = 50
"""How much of its cluster's name a Pod's name keeps."""


def without_chance(objects: Sequence[Manifest]) -> list[Manifest]:
    """`objects` are all those of one namespace. Only Ray's kinds keep a status."""
    objects = without_later_ticks(objects)
    written = json.dumps([each.get("spec") for each in objects if each["kind"] in RAY_KINDS])
    text = json.dumps([_settled(each, written) for each in objects])
    for random, fixed in _replacements(objects):
        text = text.replace(random, fixed)
    return json.loads(text)


def owner_of(manifest: Manifest) -> Manifest:
    return next(iter(manifest["metadata"].get("ownerReferences", ())), {})


def without_later_ticks(objects: Sequence[Manifest]) -> list[Manifest]:
    """How many jobs a RayCronJob gets depends on how long the run takes."""
    by_uid = {each["metadata"]["uid"]: each for each in objects}
    first: dict[str, str] = {}
    for job in sorted(filter(_is_tick, objects), key=lambda job: job["metadata"]["name"]):
        first.setdefault(owner_of(job)["uid"], job["metadata"]["uid"])

    def stays(manifest: Manifest) -> bool:
        if _is_tick(manifest):
            return manifest["metadata"]["uid"] in first.values()
        owner = by_uid.get(owner_of(manifest).get("uid"))
        return owner is None or stays(owner)

    return list(filter(stays, objects))


def _is_tick(manifest: Manifest) -> bool:
    return owner_of(manifest).get("kind") == "RayCronJob"


def _settled(manifest: Manifest, written: str) -> Manifest:
    """`written` is the users' specs, as JSON."""
    metadata = {key: value for key, value in manifest["metadata"].items() if key not in _SERVER_METADATA}
    if metadata["name"][:-_SUFFIX] == metadata.get("generateName"):
        del metadata["name"]
    settled = {key: value for key, value in manifest.items() if key != "status"} | {"metadata": metadata}
    if manifest["kind"] in RAY_KINDS:
        settled["status"] = _lasting(manifest.get("status", {}))
        # KubeRay writes a spec back in its own spelling, which makes one more generation.
        if settled["status"].get("observedGeneration") == manifest["metadata"]["generation"]:
            settled["status"]["observedGeneration"] = "<the latest>"
    if manifest["kind"] == "Service":
        settled["spec"] = _without_allocations(manifest["spec"], written)
    if manifest["kind"] == "Secret":
        settled["data"] = {
            key: f"<{len(value)} characters>" for key, value in manifest.get("data", {}).items()
        }
    return settled


def _lasting(status: Any, key: str = "") -> Any:
    if key == "conditions":
        return {each["type"]: f"{each['status']}: {each['reason']}" for each in status}
    if isinstance(status, dict):
        return {name: _lasting(item, name) for name, item in status.items() if name not in _PASSING_STATUS}
    return status


def _without_allocations(value: Any, written: str, key: str = "") -> Any:
    """An address or a port that the user asked for stays."""
    if isinstance(value, dict):
        return {name: _without_allocations(item, written, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_allocations(item, written, key) for item in value]
    if key not in _ALLOCATED or value == "None":
        return value
    is_asked_for = f'"{key.removesuffix("s")}": {json.dumps(value)}' in written
    return value if is_asked_for else "<allocated>"


def _replacements(objects: Sequence[Manifest]) -> Iterator[tuple[str, str]]:
    """Pairs of a random text and what takes its place.

    Only the random part of a name is masked, and by as many characters, since a name may have been clipped.
    """
    masks = {f"-{part}": "-" + "x" * len(part) for each in objects for part in _random_parts(each)}
    for each in objects:
        name, uid = each["metadata"]["name"], each["metadata"]["uid"]
        if each["kind"] == "RayCluster" and len(name) > _POD_PREFIX:
            masked = name
            for part, mask in masks.items():
                masked = masked.replace(part, mask)
            for role in ("-head-", "-worker-"):
                yield name[:_POD_PREFIX] + role, masked[:_POD_PREFIX] + role
        yield uid, f"<uid of the {each['kind']}>"
        yield f"-{uid[:8]}", f"-<uid of the {each['kind']}>"
        if address := each.get("status", {}).get("podIP"):
            role = each["metadata"]["labels"][labels.NODE_TYPE]
            yield f'"{address}"', f'"<address of a {role}>"'
        for port in each["spec"].get("ports", ()) if each["kind"] == "Service" else ():
            yield f'"{port.get("name")}": "{port.get("nodePort")}"', f'"{port.get("name")}": "<node port>"'
        if tick := each["metadata"].get("annotations", {}).get(labels.CRON_TICK):
            yield tick, "<tick>"
    yield from masks.items()


def _random_parts(manifest: Manifest) -> Iterator[str]:
    metadata = manifest["metadata"]
    if _is_tick(manifest) or (manifest["kind"] == "RayCluster" and owner_of(manifest)):
        yield metadata["name"].rpartition("-")[2]
    job_id = manifest.get("status", {}).get("jobId")
    if job_id and not manifest["spec"].get("jobId"):
        yield job_id[-_SUFFIX:]
    if replica := metadata.get("labels", {}).get(labels.REPLICA_NAME):
        yield replica[-_SUFFIX:]
