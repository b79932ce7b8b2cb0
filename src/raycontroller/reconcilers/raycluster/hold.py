"""The note on a RayCluster of the edits that KubeRay had ignored, and that wait for the next one."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from pydantic import ValidationError

from raycontroller.api import labels
from raycontroller.api.model import Model
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Cause

EDITS_HELD = "EditsHeld"


def held(edits: Sequence[str]) -> Cause:
    """A dry run finds this message by its first words: see stalls.py."""
    return Cause(EDITS_HELD, f"Ignored by KubeRay, and held until the spec's next edit: {', '.join(edits)}")


class Hold(Model):
    edition: str = ""
    """A digest of the spec. The hold ends when that changes."""
    groups: tuple[str, ...] = ()
    """Removed ones, whose Pods stay."""
    suspension: bool = False
    """`suspend` was removed, and the cluster stays suspended."""
    service: str = ""
    """The head Service, if it stays as it is."""

    @staticmethod
    def of(resource: RayObject) -> Hold:
        if text := resource.meta.annotations.get(labels.HELD_EDITS):
            with suppress(ValidationError):
                return Hold.model_validate_json(text)
        return NO_HOLD

    @property
    def cause(self) -> Cause | None:
        edits = ["the removal of spec.suspend"] if self.suspension else []
        edits += [f"the removal of group {name}" for name in self.groups]
        edits += [f"a change to Service {self.service}"] if self.service else []
        return held(edits) if edits else None

    @property
    def annotation(self) -> Mapping[str, str | None]:
        """For a merge patch."""
        return {labels.HELD_EDITS: self.model_dump_json(exclude_defaults=True) if self.cause else None}

    def put_on(self, resource: RayObject) -> RayObject:
        """As it is once the annotation is stored."""
        merged = {**resource.meta.annotations, **self.annotation}
        annotations = {key: value for key, value in merged.items() if value is not None}
        return replace(resource, meta=replace(resource.meta, annotations=annotations))


NO_HOLD = Hold()
