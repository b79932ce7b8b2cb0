"""API objects: whole as JSON, or cut down to what a cache keeps."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from sys import intern
from typing import Any, NamedTuple, Self

from raycontroller.kube.resources import Resource

Manifest = dict[str, Any]

_NOTHING: Mapping[str, str] = frozendict()

# kubectl keeps a second copy of the whole object here.
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Key(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Owner(NamedTuple):
    """An object's controller."""

    group: str
    kind: str
    name: str
    uid: str


@dataclass(frozen=True, slots=True)
class Meta:
    namespace: str
    name: str
    uid: str
    resource_version: int
    generation: int
    created: datetime
    deleted: datetime | None
    """When the object's grace period ends, once its deletion has been asked for."""
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    finalizers: tuple[str, ...]
    owner: Owner | None

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        metadata = manifest["metadata"]
        return cls(
            namespace=intern(metadata.get("namespace", "")),
            name=metadata["name"],
            uid=metadata["uid"],
            resource_version=resource_version(manifest),
            generation=metadata.get("generation", 0),
            created=datetime.fromisoformat(metadata["creationTimestamp"]),
            deleted=parse_time(metadata.get("deletionTimestamp")),
            labels=_string_map(metadata.get("labels")),
            annotations=_string_map(metadata.get("annotations")),
            finalizers=tuple(metadata.get("finalizers", ())),
            owner=_controller(metadata),
        )


@dataclass(frozen=True, slots=True)
class Object:
    """The base of everything in a cache. A subclass adds the fields that its readers need."""

    meta: Meta

    @classmethod
    def decode(cls, manifest: Manifest, previous: Self | None = None) -> Self:
        """`previous` is the cached version of the same object, for reusing what is costly to derive."""
        return cls(Meta.of(manifest))

    @property
    def key(self) -> Key:
        return Key(self.meta.namespace, self.meta.name)

    @property
    def name(self) -> str:
        return self.meta.name

    @property
    def deleting(self) -> bool:
        return self.meta.deleted is not None

    def controls(self, child: Object) -> bool:
        return child.meta.owner is not None and child.meta.owner.uid == self.meta.uid


@dataclass(frozen=True, slots=True)
class Reported(Object):
    """An object whose status we write."""

    status: Manifest

    @classmethod
    def decode(cls, manifest: Manifest, previous: Self | None = None) -> Self:
        return cls(Meta.of(manifest), manifest.get("status", {}))


def owner_reference(resource: Resource, owner: Meta) -> Manifest:
    return {
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "name": owner.name,
        "uid": owner.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }


def key_of(manifest: Manifest) -> Key:
    return Key(manifest["metadata"].get("namespace", ""), manifest["metadata"]["name"])


def resource_version(manifest: Manifest) -> int:
    """Versions of one resource compare as integers (KEP-5504)."""
    return int(manifest["metadata"]["resourceVersion"])


def parse_time(text: str | None) -> datetime | None:
    """None also for no usable time: a CRD lets in the years 0 and 9999, and an annotation anything."""
    try:
        moment = datetime.fromisoformat(text.upper()) if text else None
    except ValueError:
        return None
    return moment if moment and moment.tzinfo and 1 < moment.year < 9000 else None


def format_time(moment: datetime, *, micro: bool = False) -> str:
    precision = "microseconds" if micro else "seconds"
    return moment.astimezone(UTC).isoformat(timespec=precision).replace("+00:00", "Z")


def _string_map(strings: Mapping[str, str] | None) -> Mapping[str, str]:
    if not strings:
        return _NOTHING
    # Siblings repeat nearly all of each other's values.
    return {key: intern(value) for key, value in strings.items() if key != LAST_APPLIED}


def _controller(metadata: Manifest) -> Owner | None:
    for reference in metadata.get("ownerReferences", ()):
        if reference.get("controller"):
            group = reference["apiVersion"].rpartition("/")[0]
            return Owner(*map(intern, (group, reference["kind"], reference["name"], reference["uid"])))
    return None
