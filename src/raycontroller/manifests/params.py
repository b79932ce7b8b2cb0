"""The `ray start` command line of a group."""

import json
import math
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal

from raycontroller.api.raycluster import GroupSpec, WorkerGroupSpec
from raycontroller.kube.quantity import parse_quantity
from raycontroller.manifests import ports
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.redis import redis_params

_RESOURCE_PARAMS = {"cpu": "num-cpus", "memory": "memory"}
_ACCELERATORS = {"aws.amazon.com/neuroncore": "neuron_cores", "google.com/tpu": "TPU"}

# Every other flag that is true or false is a switch, and takes no value.
_BOOLEANS_WITH_VALUE = {"include-dashboard", "include-log-monitor", "log-color"}


def is_gpu(resource: str) -> bool:
    return resource.endswith("gpu") or bool(re.fullmatch(r"nvidia\.com/mig-\d+g\.\d+gb", resource))


def start_command(cluster: Cluster, group: GroupSpec) -> str:
    """Shell text, because the values of `rayStartParams` are."""
    start = "ray start" if isinstance(group, WorkerGroupSpec) else "ray start --head"
    flags = (flag(name, value) for name, value in sorted(_params(cluster, group).items()))
    return " ".join([start, *filter(None, flags)])


def flag(name: str, value: str) -> str:
    """Empty for a switch that is off."""
    if name in _BOOLEANS_WITH_VALUE or value.lower() not in ("true", "false"):
        return f"--{name}={value}"
    return f"--{name}" if value.lower() == "true" else ""


def _params(cluster: Cluster, group: GroupSpec) -> dict[str, str]:
    if isinstance(group, WorkerGroupSpec):
        defaults = {"address": f"{cluster.fqdn}:{cluster.gcs_port}"}
        forced = {}
    else:
        defaults = {"dashboard-host": "0.0.0.0"}
        forced = redis_params(cluster) | ({"no-monitor": "true"} if cluster.spec.autoscaling else {})
    resources = group.ray_container.get("resources", {})
    limits = _amounts(resources.get("limits", {}))
    params = {
        **defaults,
        **{port.param: str(port.default) for port in (ports.METRICS, ports.AGENT)},
        **_container_params(limits, _amounts(resources.get("requests", {}))),
        **group.params,
        **_group_params(group),
        **forced,
        "block": "true",
    }
    return params | _accelerator_params(params.get("resources") or "{}", limits)


def _container_params(limits: Mapping[str, Decimal], requests: Mapping[str, Decimal]) -> dict[str, str]:
    amounts = {
        "num-cpus": limits.get("cpu") or requests.get("cpu"),
        "memory": limits.get("memory"),
        "num-gpus": next((limits[name] for name in sorted(limits) if is_gpu(name) and limits[name]), None),
    }
    return {param: str(math.ceil(amount)) for param, amount in amounts.items() if amount}


def _group_params(group: GroupSpec) -> dict[str, str]:
    params: dict[str, str] = {}
    custom: dict[str, object] = {}
    for name, amount in sorted(_amounts(group.resources).items()):
        param = "num-gpus" if is_gpu(name.lower()) else _RESOURCE_PARAMS.get(name.lower())
        if param:
            params[param] = str(math.ceil(amount))
        else:
            custom[name] = _number(amount)
    if custom:
        params["resources"] = _json_word(custom)
    if group.labels:
        params["labels"] = shlex.quote(
            ",".join(f"{key}={value}" for key, value in sorted(group.labels.items()))
        )
    return params


def _accelerator_params(written: str, limits: Mapping[str, Decimal]) -> dict[str, str]:
    """Adds the container's accelerator to the param `resources`, if that can be read without a shell."""
    key = next((key for key in _ACCELERATORS if limits.get(key)), None)
    if key is None or "$" in written:
        return {}
    with suppress(ValueError, RecursionError):
        custom = json.loads(written.strip("'\"` ").replace('\\"', '"'))
        if isinstance(custom, dict) and custom.keys().isdisjoint(_ACCELERATORS.values()):
            return {"resources": _json_word({**custom, _ACCELERATORS[key]: _number(limits[key])})}
    return {}


def _amounts(quantities: Mapping[str, str | int]) -> dict[str, Decimal]:
    """Leaves out whatever is no quantity."""
    amounts = {}
    for name, quantity in quantities.items():
        with suppress(ValueError):
            amounts[name] = parse_quantity(quantity)
    return amounts


def _number(amount: Decimal) -> int | float:
    return int(amount) if amount == int(amount) else float(amount)


def _json_word(value: Mapping[str, object]) -> str:
    # The kubelet expands $(NAME) whatever the quotes, so a dollar sign goes as its JSON escape.
    return shlex.quote(json.dumps(value, separators=(",", ":"), sort_keys=True).replace("$", r"\u0024"))
