"""What the caches keep of Ray's own kinds, of Jobs and of Secrets."""

import base64
from dataclasses import dataclass, field
from typing import Self

from raycontroller.api import labels
from raycontroller.api.raycluster import MULTI_KUEUE
from raycontroller.kube.objects import Manifest, Meta, Object, Reported
from raycontroller.manifests.auth import TOKEN_KEY
from raycontroller.runtime.conditions import is_true


@dataclass(frozen=True, slots=True)
class RayObject(Reported):
    """A resource of any Ray kind. Its spec is as stored, and may be invalid."""

    spec: Manifest = field(repr=False)

    @classmethod
    def decode(cls, manifest: Manifest, previous: Self | None = None) -> Self:
        meta = Meta.of(manifest)
        # What was derived from the earlier spec shares its templates, so a copy would double the memory.
        unchanged = previous is not None and previous.meta.generation == meta.generation
        spec = previous.spec if previous and unchanged else manifest.get("spec", {})
        return cls(meta, manifest.get("status", {}), spec)

    @property
    def manifest(self) -> Manifest:
        """The part that users write."""
        metadata = {
            "namespace": self.meta.namespace,
            "name": self.name,
            "labels": dict(self.meta.labels),
            "annotations": dict(self.meta.annotations),
        }
        return {"metadata": metadata, "spec": self.spec}

    @property
    def paused(self) -> bool:
        return self.meta.annotations.get(labels.PAUSED, "").lower() == "true"

    @property
    def managed_elsewhere(self) -> bool:
        return self.spec.get("managedBy") == MULTI_KUEUE


@dataclass(frozen=True, slots=True)
class Job(Object):
    succeeded: bool | None
    """None while it runs."""
    has_deadline: bool = False

    @classmethod
    def decode(cls, manifest: Manifest, previous: Self | None = None) -> Self:
        status = manifest.get("status", {})
        failed = is_true(status, "Failed") or is_true(status, "FailureTarget")
        succeeded = True if is_true(status, "Complete") else False if failed else None
        return cls(Meta.of(manifest), succeeded, "activeDeadlineSeconds" in manifest["spec"])


@dataclass(frozen=True, slots=True)
class Secret(Object):
    token: str | None = field(repr=False)
    """Ray's auth token, if it holds one."""

    @classmethod
    def decode(cls, manifest: Manifest, previous: Self | None = None) -> Self:
        encoded = (manifest.get("data") or {}).get(TOKEN_KEY)
        token = base64.b64decode(encoded).decode(errors="replace").strip() if encoded else None
        return cls(Meta.of(manifest), token)
