"""Starts a new cluster's deployments at the size that the old one's have autoscaled to."""

from copy import deepcopy

from raycontroller.dashboard.serve import Deployment, ServeState, application_configs
from raycontroller.kube.objects import Manifest

type Counts = dict[str, dict[str, int]]
"""By application and deployment."""

_SERVE_DEFAULTS = {"min_replicas": 1, "max_replicas": 1}
_AUTO_DEFAULTS = {"min_replicas": 1, "max_replicas": 100, "target_ongoing_requests": 2}


def choose_counts(old: ServeState, config: Manifest) -> Counts:
    """For the deployments of `config` that can be warmed without changing anything else about them."""
    # While a target capacity is set, Serve takes `initial_replicas` for a floor, and would never go below.
    if config.get("target_capacity") is not None:
        return {}
    counts: Counts = {}
    for name, application in application_configs(config).items():
        running = old.wanted[name].deployments if name in old.wanted else {}
        for written in _deployments(application):
            deployment = running.get(written["name"])
            if deployment and deployment.autoscaling and _states_its_autoscaling(written, deployment):
                counts.setdefault(name, {})[written["name"]] = deployment.target_num_replicas
    return counts


def warmed(config: Manifest, counts: Counts) -> Manifest:
    config = deepcopy(config)
    for name, application in application_configs(config).items():
        for deployment in _deployments(application):
            if count := counts.get(name, {}).get(deployment["name"]):
                _warm(deployment, count)
    return config


def _states_its_autoscaling(written: Manifest, old: Deployment) -> bool:
    """An `autoscaling_config` replaces the whole of the code's, which cannot be known before it runs."""
    if written.get("autoscaling_config"):
        return True
    return written.get("num_replicas") == "auto" and _AUTO_DEFAULTS.items() <= (old.autoscaling or {}).items()


def _warm(deployment: Manifest, count: int) -> None:
    written, is_auto = deployment.get("autoscaling_config") or {}, deployment.get("num_replicas") == "auto"
    if not isinstance(written, dict) or not (written or is_auto):
        return
    settings = (_AUTO_DEFAULTS if is_auto else _SERVE_DEFAULTS) | written
    start, most = settings.get("initial_replicas") or settings["min_replicas"], settings["max_replicas"]
    if isinstance(start, int) and isinstance(most, int) and min(count, most) > start:
        deployment["autoscaling_config"] = written | {"initial_replicas": min(count, most)}


def _deployments(application: Manifest) -> list[Manifest]:
    """Nobody has validated the config: what is malformed is passed over, for Ray to name."""
    written = application.get("deployments")
    entries = written if isinstance(written, list) else []
    return [each for each in entries if isinstance(each, dict) and isinstance(each.get("name"), str)]
