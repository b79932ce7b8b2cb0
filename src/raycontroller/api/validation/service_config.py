"""Reads a RayService's Serve config, in either of its forms. What it means is for Ray to judge."""

from raycontroller.api.embedded_yaml import InvalidYAML, Tally, parse_mapping
from raycontroller.api.model import Model
from raycontroller.api.rayservice import RayServiceSpec, StructuredServeConfig
from raycontroller.api.rayservice.structured import StructuredDeployment
from raycontroller.api.validation.errors import InvalidSpec
from raycontroller.kube.objects import Manifest

BAD_SERVE_CONFIG = "InvalidServeConfig"

_HOLD_YAML = ("autoscaling_config", "resources", "runtime_env", "user_config")
_RENAMED = {"max_concurrent_queries": "max_ongoing_requests"}


def serve_config_of(spec: RayServiceSpec) -> Manifest:
    """The body that Ray Serve's API takes. Raises InvalidSpec."""
    if spec.serve_config:
        return translate_serve_config(spec.serve_config)
    return _mapping(spec.serve_config_v2, "spec.serveConfigV2", Tally())


def translate_serve_config(config: StructuredServeConfig, field: str = "spec.serveConfig") -> Manifest:
    """The same in the form of `serveConfigV2`. `config` was found at `field`. Raises InvalidSpec."""
    # One for all its fields, or thousands of small ones could each expand to the limit.
    tally = Tally()
    application = {"name": "default", **_options(config, field, tally, "port", "deployments")}
    for index, deployment in enumerate(config.deployments):
        place = f"{field}.deployments[{index}]"
        application.setdefault("deployments", []).append(_deployment(deployment, place, tally))
        prefix = deployment.route_prefix
        if prefix and application.setdefault("route_prefix", prefix) != prefix:
            message = "differs from an earlier one, and an application has only one; remove it"
            raise InvalidSpec(f"{place}.routePrefix", message, BAD_SERVE_CONFIG)
    return {"applications": [application]} | ({"http_options": {"port": config.port}} if config.port else {})


def _deployment(deployment: StructuredDeployment, field: str, tally: Tally) -> Manifest:
    if deployment.num_replicas is not None and deployment.autoscaling_config:
        message = "cannot be given together with autoscalingConfig; remove one of them"
        raise InvalidSpec(f"{field}.numReplicas", message, BAD_SERVE_CONFIG)
    options = _options(deployment, field, tally, "route_prefix", "ray_actor_options")
    actor = _options(deployment.ray_actor_options, f"{field}.rayActorOptions", tally, "object_store_memory")
    return options | ({"ray_actor_options": actor} if actor else {})


def _options(part: Model, field: str, tally: Tally, *skipped: str) -> Manifest:
    """The fields that are set. Ray's names for them are the models' own."""
    given = part.model_dump(by_alias=False, exclude_defaults=True, exclude=set(skipped))
    for name in filter(given.__contains__, _HOLD_YAML):
        given[name] = _mapping(given[name], f"{field}.{type(part).model_fields[name].alias}", tally)
    return {_RENAMED.get(name, name): value for name, value in given.items()}


def _mapping(text: str, field: str, tally: Tally) -> Manifest:
    try:
        return parse_mapping(text, tally)
    except InvalidYAML as error:
        raise InvalidSpec(field, str(error), BAD_SERVE_CONFIG) from None
