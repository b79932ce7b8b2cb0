"""A small valid RayCluster, which a case changes by naming fields."""

import copy
import re

from tests.specs import ray_cluster

HEAD = "spec.headGroupSpec"
HEAD_CONTAINER = f"{HEAD}.template.spec.containers[0]"
WORKERS = "spec.workerGroupSpecs[0]"


def cluster(changes=()):
    """`changes` maps paths such as `spec.workerGroupSpecs[0].replicas` to their values."""
    # Bare, so that a case states all that it depends on.
    manifest = ray_cluster()
    del manifest["metadata"]["namespace"], manifest["spec"]["rayVersion"]
    del manifest["spec"]["workerGroupSpecs"][0]["replicas"]
    for path, value in dict(changes).items():
        *parents, last = [int(step) if step.isdigit() else step for step in re.findall(r"[^.\[\]]+", path)]
        node = manifest
        for step in parents:
            node = node[step] if isinstance(step, int) else node.setdefault(step, {})
        node[last] = copy.deepcopy(value)
    return manifest
