"""What was sent to one cluster's Serve, and what came of it. An annotation on the RayCluster holds it.

An operator reads what earlier releases stored, so a field may be added here, with a default, but not changed.
"""

import base64
import zlib
from datetime import datetime
from typing import Self

import orjson
from pydantic import Field

from raycontroller.api.json_size import VALUES, has_more
from raycontroller.api.model import Model
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.hashes import digest

ID_PREFIX = "raycontroller-"

MAX_CONFIG_BYTES = 48 * 1024
"""Compressed. A ledger holds up to three configs, and all annotations of an object may take 256 KiB."""
_MAX_UNPACKED = 16 * 2**20
_MAX_VALUES = 700_000
"""More than three of the largest configs have. Anyone who may annotate the cluster can write a ledger."""


class _Record(Model):
    def but(self, **changes: object) -> Self:
        return self.model_copy(update=changes)


class Delivery(_Record):
    """The content of one PUT."""

    source: str
    """Identifies the Serve config in the spec that this was made from."""
    config: Manifest
    capacity: int | None = None
    rolled_back: tuple[str, ...] = ()
    """Applications that have their last good config here, and not the source's."""
    cause: str = ""
    """Why they were rolled back."""

    @property
    def id(self) -> str:
        return ID_PREFIX + digest([self.source, self.config, self.capacity])

    @property
    def rollback_note(self) -> str:
        return f"Rolled {', '.join(self.rolled_back)} back to the last config that ran, since the edit failed"

    @property
    def body(self) -> Manifest:
        own_id = str(self.config.get("config_id") or "")
        named = {} if own_id and not own_id.startswith(ID_PREFIX) else {"config_id": self.id}
        return self.config | named | ({} if self.capacity is None else {"target_capacity": self.capacity})


class Attempt(_Record):
    """A PUT that may or may not have reached Ray."""

    delivery: Delivery
    last_deployed: float
    """Ray's own time of the PUT before it."""
    error: str = ""


class Rejection(_Record):
    id: str
    source: str
    message: str


class Ledger(_Record):
    accepted: Delivery | None = None
    attempt: Attempt | None = None
    rejection: Rejection | None = None
    sent_at: datetime | None = None
    good: dict[str, Manifest] = Field({})
    """The config with which each application last ran."""
    warm: dict[str, dict[str, int]] | None = None
    """Replicas to start with, by application and deployment. None until they are chosen."""
    changed_at: datetime | None = None
    """When a delivery last took the place of another."""
    serving_since: datetime | None = None
    """When a pending cluster first served the present delivery."""

    def encode(self) -> str:
        """Compressed, which makes the repeats of a config nearly free."""
        return base64.b64encode(zlib.compress(self.model_dump_json(exclude_defaults=True).encode())).decode()

    def accept(self) -> Self:
        """The attempt has reached Ray."""
        return self.but(accepted=self.attempt.delivery, attempt=None) if self.attempt else self

    @classmethod
    def decode(cls, text: str) -> Self | None:
        """None for what is missing or damaged. The ledger is then made anew from what Ray reports."""
        try:
            unpacked = zlib.decompressobj().decompress(base64.b64decode(text), _MAX_UNPACKED)
            return None if has_more(unpacked, VALUES, _MAX_VALUES) else cls.model_validate_json(unpacked)
        except ValueError, zlib.error:
            return None


def fits_a_ledger(config: Manifest) -> bool:
    return len(zlib.compress(orjson.dumps(config))) <= MAX_CONFIG_BYTES
