"""Specs from the CRDs' schemas, on the real API server. The operator's fixture fails if a pass crashes."""

import asyncio
import json
import os
from dataclasses import replace
from urllib.parse import unquote

import pytest

from raycontroller.api.resources import RAY_JOBS
from raycontroller.insight.kinds import RAY_KINDS
from raycontroller.kube.connection import Connection
from raycontroller.kube.errors import ApiError
from tests.generated_specs import generate
from tests.integration.reconcilers.world import name_of
from tests.job_specs import ray_job
from tests.service_specs import ray_service
from tests.specs import ray_cluster

SEEDS = int(os.environ.get("SPEC_SEEDS", "8"))


@pytest.fixture
def paths(monkeypatch):
    """Of every request to the API server, as that reads them."""
    seen, send = set(), Connection._open

    def noting(self, access, request, *rest):
        seen.add(unquote(request.path))
        return send(self, access, request, *rest)

    monkeypatch.setattr(Connection, "_open", noting)
    return seen


def is_judged(found):
    generations = {each["observedGeneration"] for each in found["status"]["conditions"]}
    return generations == {found["metadata"]["generation"]}


async def create(world, resource, manifest):
    """None if the CRD refuses it."""
    try:
        return await world.create(resource, manifest)
    except ApiError as refusal:
        if refusal.code != 422:
            raise
        return None


async def test_every_spec_gets_conditions_and_no_request_leaves_its_namespace(paths, world, operator):
    stored = [
        found
        for kind, resource in RAY_KINDS.items()
        for seed in range(SEEDS)
        if (found := await create(world, resource, generate(kind, seed, few_pods=True)))
    ]
    assert {each["kind"] for each in stored} == RAY_KINDS.keys()
    for each in stored:
        await world.where(RAY_KINDS[each["kind"]], name_of(each), is_judged)
    await operator.stop()

    namespaced = [path.split("/") for path in paths if "/namespaces/" in path]
    assert {parts[parts.index("namespaces") + 1] for parts in namespaced} == {world.namespace}
    assert [parts for parts in namespaced if ".." in parts] == []


def v1alpha1(resource):
    return replace(resource, api_version="ray.io/v1alpha1")


async def test_a_wrong_type_that_v1alpha1_lets_into_a_running_spec_gives_a_condition(world, operator):
    annotated = {"headGroupSpec": {"template": {"metadata": {"annotations": 5}}}}
    cases = [
        (ray_cluster("a"), {"suspend": ["a"]}, "spec.suspend"),
        (ray_cluster("b"), {"workerGroupSpecs": 5}, "spec.workerGroupSpecs"),
        (ray_job("c"), {"rayClusterSpec": {"headGroupSpec": "a"}}, "rayClusterSpec.headGroupSpec"),
        (ray_job("d"), {"rayClusterSpec": annotated}, "metadata.annotations"),
        (ray_service("e"), {"rayClusterConfig": {"headGroupSpec": [1]}}, "Config.headGroupSpec"),
        (ray_service("f"), {"rayClusterConfig": annotated}, "metadata.annotations"),
        (ray_service("g"), {"upgradeStrategy": "None"}, "spec.upgradeStrategy"),
    ]

    async def check(manifest, spec, field):
        resource, name = RAY_KINDS[manifest["kind"]], name_of(manifest)
        await world.create(resource, manifest)
        await world.where(resource, name, is_judged)
        await world.patch(v1alpha1(resource), name, {"spec": spec})
        await world.where(resource, name, lambda found: f"{field}: " in str(found["status"]["conditions"]))

    await asyncio.gather(*(check(*case) for case in cases))


async def test_v1alpha1_lets_an_unknown_field_into_a_status_but_no_wrong_type(world, control_plane):
    saved = ray_job() | {"apiVersion": "ray.io/v1alpha1", "status": {"rayClusterStatus": {"gone": 1}}}
    saved["metadata"]["namespace"] = world.namespace
    control_plane.kubectl("create", "--validate=strict", "-f", "-", input=json.dumps(saved))
    with pytest.raises(ApiError, match="rayClusterName"):
        await world.patch(v1alpha1(RAY_JOBS), "job", {"status": {"rayClusterName": ["a"]}}, "status")
