"""Specs from the CRDs' schemas, on the real API server. The operator's fixture fails if a pass crashes."""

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


async def test_v1alpha1_lets_no_wrong_type_into_a_status(world):
    await world.create(RAY_JOBS, ray_job())
    old = replace(RAY_JOBS, api_version="ray.io/v1alpha1")
    with pytest.raises(ApiError, match="rayClusterName"):
        await world.patch(old, "job", {"status": {"rayClusterName": ["a"]}}, "status")
