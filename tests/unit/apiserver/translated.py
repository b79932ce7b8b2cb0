"""Bodies taken through parsing, translation and validation, with no server."""

import pytest

from raycontroller.api.embedded_yaml import parse_mapping
from raycontroller.api.validation import InvalidSpec
from raycontroller.apiserver.errors import Failure
from raycontroller.apiserver.routes.resources import ALL_GATES, CLUSTERS
from raycontroller.apiserver.translate.fields import in_body_terms
from raycontroller.apiserver.wire.message import parse
from raycontroller.apiserver.wire.templates import ComputeTemplate
from tests import api_bodies as bodies
from tests.api_bodies import LEGACY_SERVICE, cluster_spec, head, worker
from tests.specs import stored

BIG = bodies.template(
    "big",
    memoryUnit="Mi",
    gpu=2,
    extendedResources={"example.com/nic": 4, "example.com/none": 0},
    tolerations=[{"key": "gpu", "operator": "Exists", "effect": "NoSchedule"}, {"key": "a", "value": "b"}],
)
TEMPLATES = {each["name"]: parse(ComputeTemplate, each, []) for each in (bodies.template(), BIG)}
GRAPH = "serveDeploymentGraphSpec"


def build(kind, body):
    unknown = []
    manifest = kind.build(parse(kind.model, body, unknown), TEMPLATES)
    kind.validate(manifest, ALL_GATES)
    assert unknown == []
    return stored(manifest)


def refusal(kind, body):
    with pytest.raises((Failure, InvalidSpec)) as raised:
        build(kind, body)
    return in_body_terms(str(raised.value)) if raised.type is InvalidSpec else str(raised.value)


def pod(group):
    return group["template"]["spec"]


def container(group):
    return pod(group)["containers"][0]


def groups(**options):
    spec = build(CLUSTERS, bodies.cluster(**options))["spec"]
    return spec["headGroupSpec"], *spec.get("workerGroupSpecs", ())


def with_head(**fields):
    return bodies.cluster(spec=cluster_spec(head(**fields)))


def with_worker(**fields):
    return bodies.cluster(spec=cluster_spec(workers=[worker(**fields)]))


def graph(*deployments, **fields):
    return LEGACY_SERVICE | {GRAPH: {"importPath": "a:b", "serveConfigs": list(deployments), **fields}}


def serve_config(service):
    return parse_mapping(service["spec"]["serveConfigV2"])
