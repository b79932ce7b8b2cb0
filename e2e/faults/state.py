"""A settled state as lines of text, without what differs by chance, so that two runs can be compared."""

import re
from collections import Counter
from collections.abc import Iterator

from raycontroller.api import labels
from raycontroller.kube.objects import Manifest
from raycontroller.reconcilers.rayservice.ledger import Ledger

type State = Counter[str]
"""Each line is one field of one object. Pods of one group give the same lines."""

_PASSING = {
    "generation",
    "observedGeneration",
    "resourceVersion",
    "stateTransitionTimes",
    # A copy, which is brought up to date only along with other news.
    "rayClusterStatus",
    # A rolling update takes whichever index is free at the moment.
    labels.REPLICA_INDEX,
}
# What generateName adds, the minute of a tick, and the token's other name for when a namesake holds its own.
_SUFFIX = r"-(?:[bcdfghjklmnpqrstvwxz2456789]{5}|\d{8}|token-[0-9a-f]{8})(?![a-z0-9])"
_BY_CHANCE = {
    "<uid>": r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "<digest>": r"[0-9a-f]{20,}",
    "<time>": r"\d{4}-\d\d-\d\d[T ][\d:.]+(?:Z|\+00:00)",
    "<address>": r"\b\d+\.\d+\.\d+\.\d+\b",
    "<namespace>": r"\brun-\d+\b",
    "": _SUFFIX,
}
_MOST_LINES, _MOST_COLUMNS = 40, 300


def stem(name: str) -> str:
    """What a generated name has in every run."""
    return re.sub(_SUFFIX, "", name)


def essence(manifest: Manifest) -> Manifest:
    """Without the status that others write, and with what the operator encodes made readable."""
    kept = dict(manifest)
    if not manifest["apiVersion"].startswith("ray.io/"):
        kept["status"] = manifest.get("status", {}).get("phase")
    if manifest["kind"] == "Secret":
        kept["data"] = sorted(manifest.get("data", {}))
    annotations = dict(manifest["metadata"].get("annotations", {}))
    if ledger := Ledger.decode(annotations.get(labels.SERVE_LEDGER, "")):
        lasting = {"accepted", "attempt", "rejection", "good"}
        annotations[labels.SERVE_LEDGER] = ledger.model_dump(mode="json", include=lasting)
    return kept | {"metadata": manifest["metadata"] | {"annotations": annotations}}


def describe(things: dict[str, object]) -> State:
    """`things` are by their titles."""
    text = "\n".join(line for title, thing in things.items() for line in _lines(f"{title}: ", thing))
    for mask, pattern in _BY_CHANCE.items():
        text = re.sub(pattern, mask, text)
    return Counter(text.splitlines())


def difference(expected: State, found: State) -> str:
    sides = (("-", expected - found), ("+", found - expected))
    changes = sorted((line, sign, count) for sign, side in sides for line, count in side.items())
    # An object that is missing or surplus has hundreds of lines, of which this one says enough.
    changes.sort(key=lambda change: ": .kind = " not in change[0])
    lines = [f"{sign}{count} {line}"[:_MOST_COLUMNS] for line, sign, count in changes[:_MOST_LINES]]
    return "\n".join([f"{len(changes)} fields differ (- missing, + surplus):", *lines])


def _lines(path: str, value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in _PASSING:
                yield from _lines(f"{path}.{key}", each)
    else:
        yield f"{path} = {value!r}"
