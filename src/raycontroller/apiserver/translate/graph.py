"""`serveDeploymentGraphSpec`, stored as `serveConfigV2`.

The graph itself goes into a comment on the first line, for replies to echo and for PATCH to change. In an
annotation it would be copied to the service's clusters and their Ingresses, with any secret in it.
"""

import json
import re
import zlib
from collections.abc import Callable

import yaml
from pydantic import ValidationError

from raycontroller.api.rayservice import StructuredServeConfig
from raycontroller.api.validation import InvalidSpec, translate_serve_config
from raycontroller.apiserver.errors import invalid
from raycontroller.apiserver.translate.budget import Budget
from raycontroller.apiserver.translate.fields import sparse
from raycontroller.apiserver.wire.services import ServeConfig, ServeDeploymentGraphSpec
from raycontroller.kube.objects import Manifest

FIELD = "serveDeploymentGraphSpec"

_COMMENT = re.compile(rf"# {FIELD} ([0-9]{{1,10}}) ")
_BODY_NAMES = {
    "deployments": "serveConfigs",
    "numReplicas": "replicas",
    "rayActorOptions": "actorOptions",
    "resources": "customResource",
}
_PATCHED_OPTIONS = ("cpus_per_actor", "gpus_per_actor", "memory_per_actor")


class _Dumper(yaml.CSafeDumper):
    def represent_text(self, text: str) -> yaml.ScalarNode:
        # PyYAML would leave `y` and `1e3` bare, which Kubernetes reads as a boolean and a number.
        is_plain = re.fullmatch(r"[A-Za-z_/][\w./-]+", text, re.ASCII)
        return self.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_plain else '"')


_Dumper.add_representer(str, _Dumper.represent_text)


def serve_config_text(graph: ServeDeploymentGraphSpec) -> str:
    if not graph.import_path:
        raise invalid(f"{FIELD}.importPath", "is required")
    structured = StructuredServeConfig.model_validate(
        {
            "importPath": graph.import_path,
            "runtimeEnv": graph.runtime_env,
            "deployments": [_structured(each) for each in graph.serve_configs],
        }
    )
    try:
        config = translate_serve_config(structured, FIELD)
    except InvalidSpec as error:
        raise invalid(
            re.sub(r"\w+", lambda word: _BODY_NAMES.get(word[0], word[0]), error.field), error.message
        ) from None
    budget = Budget("the Serve config, with its aliases expanded,")
    for deployment in config["applications"][0].get("deployments", ()):
        budget.spend(deployment)
    rest = f"{json.dumps(graph_reply(graph))}\n{yaml.dump(config, Dumper=_Dumper, sort_keys=False)}"
    return f"# {FIELD} {zlib.crc32(rest.encode())} {rest}"


def stored_graph(text: str) -> ServeDeploymentGraphSpec | None:
    """None if `text` was not made from a graph, or has been edited since."""
    comment = _COMMENT.match(text)
    if not comment or zlib.crc32(text[comment.end() :].encode()) != int(comment[1]):
        return None
    try:
        # Anyone can write such a comment, and it must not spoil the lists that it ends up in.
        return ServeDeploymentGraphSpec.model_validate_json(text[comment.end() :].partition("\n")[0])
    except ValidationError:
        return None


def graph_reply(graph: ServeDeploymentGraphSpec) -> Manifest:
    return graph.model_dump(mode="json", exclude_defaults=True)


def patched_graph(
    graph: ServeDeploymentGraphSpec, patch: ServeDeploymentGraphSpec, warn: Callable[[str], None]
) -> ServeDeploymentGraphSpec:
    deployments = {each.deployment_name: each for each in graph.serve_configs}
    for change in patch.serve_configs:
        if (old := deployments.get(change.deployment_name)) is None:
            warn(f'skipped the unknown deployment "{change.deployment_name}"')
            continue
        options = sparse({name: getattr(change.actor_options, name) for name in _PATCHED_OPTIONS})
        update = {"replicas": change.replicas, "actor_options": old.actor_options.model_copy(update=options)}
        deployments[change.deployment_name] = old.model_copy(update=sparse(update))
        ignored = change.model_dump(
            exclude={"deployment_name": True, "replicas": True, "actor_options": set(_PATCHED_OPTIONS)}
        )
        for name in sparse({**ignored.pop("actorOptions"), **ignored}):
            warn(f'PATCH does not change "{name}"; use PUT')
    update = {
        "import_path": patch.import_path,
        "runtime_env": patch.runtime_env,
        "serve_configs": tuple(deployments.values()),
    }
    return graph.model_copy(update=sparse(update))


def _structured(given: ServeConfig) -> Manifest:
    actor = given.actor_options
    options = {
        "numCpus": actor.cpus_per_actor,
        "numGpus": actor.gpus_per_actor,
        "memory": actor.memory_per_actor,
        "runtimeEnv": actor.runtime_env,
        "resources": actor.custom_resource,
        "acceleratorType": actor.accelerator_type,
    }
    return sparse(
        {
            "name": given.deployment_name,
            "numReplicas": given.replicas,
            "routePrefix": given.route_prefix,
            "maxConcurrentQueries": given.max_concurrent_queries,
            "userConfig": given.user_config,
            "autoscalingConfig": given.autoscaling_config,
            "rayActorOptions": sparse(options),
        }
    )
