"""Random edits of a spec, each made before the last has settled. They must end as a direct creation does."""

import random
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from e2e.faults.manifests import cluster, cron, group, head, job, service
from e2e.faults.steps import Lifecycle, Scene, apply, applying, usual_goal
from raycontroller.kube.objects import Manifest

_EDITS = 6
_MOST_WRITES = 12
"""That the operator gets to make between two edits."""
_QUIET = 0.3


class Dials(NamedTuple):
    build: Callable[..., Manifest]
    choices: dict[str, tuple[object, ...]]


def _cluster(strategy, version, replicas, second, hosts, exposed, suspend) -> Manifest:
    budget = {"podDisruptionBudget": {"maxUnavailable": 1}} if exposed else {}
    groups = [group(version=version, replicas=replicas, **budget)]
    # Pods that are kept stay in the replicas that they were made for.
    groups += [group("second", numOfHosts=hosts if strategy else 1)] if second else []
    upgrades = {"upgradeStrategy": {"type": strategy}} if strategy else {}
    return cluster(*groups, head=head(min(version, 2), enableIngress=exposed), suspend=suspend, **upgrades)


def _job(mode, entrypoint, replicas, suspend) -> Manifest:
    return job(group(replicas=replicas), submissionMode=mode, entrypoint=entrypoint, suspend=suspend)


def _service(replicas, second, **spec) -> Manifest:
    return service(group(replicas=replicas), *([group("second")] if second else []), **spec)


_FLAG, _SELDOM = (False, True), (False, False, True)
_OF_A_CLUSTER = {
    "version": (1, 2, 3),
    "replicas": (0, 1, 3),
    "second": _FLAG,
    "hosts": (1, 2),
    "exposed": _FLAG,
    "suspend": _SELDOM,
}
SUBJECTS = {
    "keep": Dials(partial(_cluster, None), _OF_A_CLUSTER),
    "roll": Dials(partial(_cluster, "RollingUpdate"), _OF_A_CLUSTER),
    "replace": Dials(partial(_cluster, "Recreate"), _OF_A_CLUSTER),
    "job": Dials(
        _job,
        {
            "mode": ("HTTPMode", "K8sJobMode", "SidecarMode"),
            "entrypoint": ("python train.py", "python tune.py"),
            "replicas": (0, 1),
            "suspend": _FLAG,
        },
    ),
    "service": Dials(
        _service,
        {
            "version": (1, 2, 3),
            "app": ("models:app", "models:new"),
            "replicas": (0, 1, 2),
            "second": _FLAG,
            "suspend": _SELDOM,
        },
    ),
    "cron": Dials(
        cron,
        {"schedule": ("@every 1h", "@every 2h"), "concurrencyPolicy": ("Allow", "Forbid"), "suspend": _FLAG},
    ),
}


def sequence(subject: str, seed: str) -> tuple[Lifecycle, Lifecycle]:
    """The direct way to a spec, and one that wanders."""
    rng, dials = random.Random(f"{subject} {seed}"), SUBJECTS[subject]
    path = [{name: rng.choice(values) for name, values in dials.choices.items()}]
    for _ in range(_EDITS):
        turned = rng.sample(sorted(dials.choices), 2)
        path.append(path[-1] | {name: rng.choice(dials.choices[name]) for name in turned})
    pauses: list[int | None] = [rng.randint(0, _MOST_WRITES) for _ in path]
    if subject == "job":
        # An attempt that has begun keeps its spec, so the last one has to begin after the last edit.
        path += [path[-1] | {"suspend": True}, path[-1] | {"suspend": False}]
        pauses += [None, 0]

    async def wander(scene: Scene) -> None:
        for position, pause in zip(path, pauses, strict=True):
            scene.wire.note(f"the spec becomes {position}")
            await _edit(scene, dials.build(**position), pause)

    direct = applying("reach", dials.build(**path[-1]), runs=1)
    suspensions = [True, *(position["suspend"] for position in path)]
    resumptions = sum(before and not after for before, after in pairwise(suspensions))
    blur = partial(_without_the_past, keeps_pods=subject == "keep")
    return tuple(
        Lifecycle(f"{subject}/{seed}", [step], blur=blur)
        for step in (direct, replace(direct, act=wander, runs=resumptions))
    )


async def _edit(scene: Scene, manifest: Manifest, pause: int | None) -> None:
    """`pause` is in writes. None waits for the edit's whole effect."""
    history, before = scene.history, len(scene.wire.writes)
    await apply(scene, manifest)
    if pause is None:
        await scene.until(lambda: history.quiet_for > _QUIET and usual_goal(manifest)(history))
    else:
        await scene.until(lambda: history.quiet_for > _QUIET or len(scene.wire.writes) >= before + pause)


def _without_the_past(manifest: Manifest, *, keeps_pods: bool) -> Manifest:
    if manifest["kind"] == "Pod" and keeps_pods:
        return manifest | {"spec": None}
    if not isinstance(status := manifest.get("status"), dict):
        return manifest
    # A false condition may say why it is no longer true.
    status = status | {
        "conditions": [each for each in status.get("conditions", ()) if each["status"] == "True"]
    }
    return manifest | {"status": status | ({"outdatedPods": None} if keeps_pods else {})}
