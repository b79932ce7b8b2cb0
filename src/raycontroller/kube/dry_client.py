"""A client that sends only GETs, and answers writes in the API server's place.

The server's own `dryRun` would add its defaults and its verdict, but takes the right to write.
"""

import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NoReturn

import orjson

from raycontroller.kube.client import Client
from raycontroller.kube.connection import Limits
from raycontroller.kube.credentials import Credentials
from raycontroller.kube.errors import AlreadyExists, Conflict, KubeError
from raycontroller.kube.objects import Key, Manifest, format_time, key_of
from raycontroller.kube.rehearsal import REHEARSAL, Rehearsal, Write
from raycontroller.kube.resources import Resource

_BOOKKEEPING = (
    "status.",
    "metadata.finalizers",
    "metadata.annotations.ray.io/",
    # Every head Service of KubeRay's loses these, and selects the same Pod without them.
    "spec.selector.app.kubernetes.io/",
    "spec.selector.ray.io/identifier",
)
"""An update that changes only fields with these prefixes is routine."""


class DryClient(Client):
    def __init__(self, credentials: Credentials, limits: Limits | None = None) -> None:
        super().__init__(credentials, limits)
        # This is what stops every write, to Ray too. The methods below only make up the answers.
        self.before_write = _refuse

    async def get(self, resource: Resource, key: Key) -> Manifest:
        rehearsal = REHEARSAL.get()
        if rehearsal and (resource, key) in rehearsal.stored:
            return _as_json(rehearsal.stored[resource, key])
        return await super().get(resource, key)

    async def create(self, resource: Resource, manifest: Manifest) -> Manifest:
        rehearsal, key = _rehearsal(), key_of(manifest)
        # This error is how a pass finds an object that lacks our labels.
        if "generateName" not in manifest["metadata"] and await self.find(resource, key):
            raise AlreadyExists(409, f'{resource} "{key.name}" already exists')
        created = _as_json(manifest)
        created["metadata"] |= {
            "uid": str(uuid.uuid4()),
            "resourceVersion": "0",
            "generation": 1,
            "creationTimestamp": format_time(datetime.now(UTC)),
        }
        rehearsal.writes.append(Write("create", resource.kind, key.name))
        rehearsal.stored[resource, key] = created
        return created

    async def replace(self, resource: Resource, manifest: Manifest) -> Manifest:
        return _update(resource, await self.get(resource, key_of(manifest)), _as_json(manifest))

    async def patch(
        self, resource: Resource, key: Key, patch: Manifest | Sequence[Manifest], subresource: str = ""
    ) -> Manifest:
        live = await self.get(resource, key)
        patched = _merged(live, patch) if isinstance(patch, dict) else _with_operations(live, patch)
        return _update(resource, live, _as_json(patched))

    async def delete(
        self,
        resource: Resource,
        key: Key,
        uid: str,
        *,
        grace_seconds: int | None = None,
        foreground: bool = False,
    ) -> Manifest | None:
        _rehearsal().writes.append(Write("delete", resource.kind, key.name))
        return None


def _refuse() -> NoReturn:
    raise KubeError("a dry run writes nothing")


def _rehearsal() -> Rehearsal:
    return REHEARSAL.get() or _refuse()


def _update(resource: Resource, live: Manifest, wanted: Manifest) -> Manifest:
    rehearsal, key, metadata = _rehearsal(), key_of(live), wanted["metadata"]
    if any(metadata.get(guard) != live["metadata"][guard] for guard in ("uid", "resourceVersion")):
        raise Conflict(409, f"{resource.kind} {key} has changed")
    fields = tuple(_changed_fields(live, wanted))
    if not fields:
        return wanted
    prefix, routine = metadata.get("generateName", ""), all(each.startswith(_BOOKKEEPING) for each in fields)
    rehearsal.writes.append(Write("update", resource.kind, key.name, fields, prefix=prefix, routine=routine))
    # Negative, so that no real version is ever taken for this one.
    metadata["resourceVersion"] = str(-len(rehearsal.writes))
    if "generation" in metadata and wanted.get("spec") != live.get("spec"):
        metadata["generation"] += 1
    rehearsal.stored[resource, key] = wanted
    return wanted


def _changed_fields(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """A list counts as one field, and so does each part of a status."""
    if old == new or path == "metadata.managedFields":
        return
    old, new = old or {}, new or {}
    if old != new and isinstance(old, dict) and isinstance(new, dict) and not path.startswith("status."):
        for key in sorted(old.keys() | new.keys()):
            yield from _changed_fields(old.get(key), new.get(key), f"{path}.{key}" if path else key)
    else:
        yield path


def _merged(live: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    before = live if isinstance(live, dict) else {}
    after = before | {key: _merged(before.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in after.items() if value is not None}


def _with_operations(live: Manifest, operations: Sequence[Manifest]) -> Manifest:
    """Of JSON Patch, only what we use: setting a field of an object."""
    patched = _as_json(live)
    for operation in operations:
        *parents, name = operation["path"].split("/")[1:]
        holder = patched
        for parent in parents:
            holder = holder[parent]
        holder[name] = operation["value"]
    return patched


def _as_json(manifest: Manifest) -> Manifest:
    """A copy, with the types that the server would answer with."""
    copy: Manifest = orjson.loads(orjson.dumps(manifest))
    return copy
