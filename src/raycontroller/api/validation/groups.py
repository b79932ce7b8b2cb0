"""Rules for the head group and the worker groups."""

from collections.abc import Set

from raycontroller.api.gates import Gate
from raycontroller.api.raycluster import GroupSpec, RayClusterSpec, WorkerGroupSpec
from raycontroller.api.raycluster.groups import MAX_HOSTS, MAX_WORKER_GROUPS
from raycontroller.api.validation.disruption import check_budget
from raycontroller.api.validation.errors import Problem, Problems, under
from raycontroller.api.validation.features import needs_gate
from raycontroller.api.validation.names import check_labels, check_reference, is_label_value, is_subdomain
from raycontroller.api.validation.templates import HEAD_POD
from raycontroller.kube.objects import Manifest
from raycontroller.kube.quantity import parse_quantity

_RESOURCE_PARAMS = ("num-cpus", "num-gpus", "memory", "resources")


def check_groups(spec: RayClusterSpec, gates: Set[Gate]) -> Problems:
    if len(spec.worker_group_specs) > MAX_WORKER_GROUPS:
        yield Problem("workerGroupSpecs", f"has too many groups; use at most {MAX_WORKER_GROUPS}")
    yield from under("headGroupSpec", _check_group(spec.head_group_spec))
    for key in ("serviceAccountName", "serviceAccount"):
        yield from check_reference(f"{HEAD_POD}.{key}", spec.head_group_spec.pod_spec.get(key, ""))
    positions: dict[str, int] = {}
    for index, group in enumerate(spec.worker_group_specs):
        field = f"workerGroupSpecs[{index}]"
        if (first := positions.setdefault(group.group_name, index)) != index:
            yield Problem(f"{field}.groupName", f"is also the name of workerGroupSpecs[{first}]; rename one")
        yield from under(field, _check_group_name(group, gates))
        yield from under(field, _check_size(group, gates))
        yield from under(field, _check_group(group))


def _check_group(group: GroupSpec) -> Problems:
    containers = group.pod_spec["containers"]
    if not containers:
        yield Problem("template.spec.containers", "is empty; add the container that runs Ray")
    yield from under("template.spec", check_resources(group.pod_spec))
    for param in _RESOURCE_PARAMS:
        if group.resources and group.ray_start_params.get(param):
            yield Problem(f"rayStartParams.{param}", "conflicts with the group's resources; move it there")
    if "labels" in group.ray_start_params:
        yield Problem("rayStartParams.labels", "is not allowed; move it to the group's labels")
    yield from under("labels", check_labels(group.labels))
    if group.pod_disruption_budget:
        yield from under("podDisruptionBudget", check_budget(group.pod_disruption_budget))


def check_resources(pod: Manifest) -> Problems:
    """For a Pod spec whose containers' amounts are added up."""
    for index, container in enumerate(pod["containers"]):
        for kind in ("limits", "requests"):
            for name, quantity in container.get("resources", {}).get(kind, {}).items():
                yield from check_quantity(f"containers[{index}].resources.{kind}.{name}", quantity)


def check_quantity(field: str, quantity: str | int) -> Problems:
    try:
        parse_quantity(quantity)
    except ValueError:
        yield Problem(field, "must be a quantity such as 2, 500m or 4Gi, below 1e25")


def _check_group_name(group: WorkerGroupSpec, gates: Set[Gate]) -> Problems:
    name = group.group_name
    if not (is_label_value(name) and is_subdomain(f"cluster-{name.lower()}-worker")):
        yield Problem(
            "groupName",
            "goes into Pod names and labels; use at most 63 letters, digits and '-', "
            "with a letter or digit at each end",
        )
    names_replicas = group.num_of_hosts > 1 and Gate.RAY_MULTI_HOST_INDEXING in gates
    if names_replicas and not is_label_value(f"{name}-abcde"):
        yield Problem("groupName", "starts the name of each multi-host replica; use 1 to 57 characters")


def _check_size(group: WorkerGroupSpec, gates: Set[Gate]) -> Problems:
    counts = {
        "replicas": group.replicas,
        "minReplicas": group.min_replicas,
        "maxReplicas": group.max_replicas,
    }
    for field, count in counts.items():
        if count < 0:
            yield Problem(field, "must be 0 or more")
    if group.min_replicas > group.max_replicas:
        yield Problem("minReplicas", f"is above maxReplicas ({group.max_replicas}); lower it or raise that")
    if not 1 <= group.num_of_hosts <= MAX_HOSTS:
        yield Problem("numOfHosts", f"must be from 1 to {MAX_HOSTS}")
    if group.suspend:
        yield from needs_gate("suspend", Gate.RAY_JOB_DELETION_POLICY, gates)
