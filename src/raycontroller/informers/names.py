"""Names for objects that ask for a generated one.

We choose them in the server's place, because a create that got no clear answer may have happened, or may
yet happen. With the name in hand we can look, and the next create can take that name, so that at most one
of the two succeeds.
"""

import random
import time
from collections.abc import Callable
from typing import NamedTuple

from raycontroller.kube.objects import Key, Manifest
from raycontroller.kube.rehearsal import REHEARSAL

# Kubernetes' own alphabet and limits for generateName.
_ALPHABET = "bcdfghjklmnpqrstvwxz2456789"
_MAX_PREFIX = 58
_DOUBT_SECONDS = 3600


def random_suffix() -> str:
    suffix = "".join(random.choices(_ALPHABET, k=5))
    if rehearsal := REHEARSAL.get():
        rehearsal.suffixes.add(suffix)
    return suffix


class Prefix(NamedTuple):
    namespace: str
    name: str
    """The generateName."""
    owner: Key | None


def prefix_of(manifest: Manifest) -> Prefix | None:
    metadata = manifest["metadata"]
    if metadata.get("name"):
        return None
    owners = (Key(metadata["namespace"], each["name"]) for each in metadata.get("ownerReferences", ()))
    return Prefix(metadata["namespace"], metadata["generateName"], next(owners, None))


class Names:
    def __init__(self, is_taken: Callable[[Key], bool]) -> None:
        self._is_taken = is_taken
        self._doubts: dict[Prefix, dict[Key, float]] = {}
        """By prefix, the names whose creates got no clear answer, and since when."""

    def choose(self, prefix: Prefix) -> Key:
        # A doubted name goes first, even if it is taken by now: the caller has not counted that object,
        # so its create must fail.
        if doubts := self._doubts.get(prefix):
            return doubts.popitem()[0]
        self._doubts.pop(prefix, None)
        while self._is_taken(key := Key(prefix.namespace, prefix.name[:_MAX_PREFIX] + random_suffix())):
            pass
        return key

    def doubt(self, prefix: Prefix, key: Key) -> None:
        now = time.monotonic()
        # Nothing else would drop the doubts of an owner that has been deleted.
        self._doubts = {
            each: doubts
            for each, doubts in self._doubts.items()
            if any(now - since < _DOUBT_SECONDS for since in doubts.values())
        }
        self._doubts.setdefault(prefix, {})[key] = now

    def doubted(self, prefix: Prefix) -> list[Key]:
        return list(self._doubts.get(prefix, ()))

    def doubted_prefixes(self, owner: Key) -> list[Prefix]:
        return [prefix for prefix in self._doubts if prefix.owner == owner]

    def confirm(self, prefix: Prefix, key: Key) -> None:
        self._doubts.get(prefix, {}).pop(key, None)
