"""No input gives a 500, and every reply is what the OpenAPI document says."""

import asyncio
import os
from collections import Counter

import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from tests import api_bodies as bodies
from tests.integration.apiserver.rig import EDITOR, SUBMITTER

EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", 12))
"""For each route with a body, valid and invalid. Raise it for a longer hunt."""
CHECKS = (not_a_server_error, content_type_conformance, response_schema_conformance)


def aim(case, namespace):
    """Random names would end every call at a 403 or a 404, before it reached the code that matters."""
    known = {"namespace": namespace, "name": "demo"}
    case.path_parameters = {name: known.get(name, value) for name, value in case.path_parameters.items()}
    if isinstance(case.body, dict) and isinstance(spec := case.body.get("clusterSpec"), dict):
        case.body |= known | {"user": "ada", "version": "2.61.0"}
        workers = spec.get("workerGroupSpec")
        for group in (spec.get("headGroupSpec"), *(workers if isinstance(workers, list) else ())):
            if isinstance(group, dict):
                group["computeTemplate"] = "small"


def fuzz(caller):
    statuses = Counter()
    operations = [
        each.ok() for each in schemathesis.openapi.from_url(f"{caller.url}/openapi.json").get_all_operations()
    ]
    for operation in sorted(operations, key=lambda each: each.method.upper() == "DELETE"):
        takes_input = operation.body or operation.path_parameters or operation.query
        for mode in GenerationMode if takes_input else [GenerationMode.POSITIVE]:

            @seed(1)
            @settings(
                max_examples=EXAMPLES if operation.body else EXAMPLES // 4,
                database=None,
                deadline=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            @given(operation.as_strategy(generation_mode=mode))
            def call(case):
                if statuses.total() % 4:
                    aim(case, caller.namespace)
                response = case.call_and_validate(
                    headers={"Authorization": f"Bearer {caller.token}"}, checks=CHECKS
                )
                statuses[response.status_code] += 1

            call()
    return statuses


async def test_no_input_gives_a_server_error(api, admin, ray):
    caller = api.using(await admin.token(EDITOR, SUBMITTER))
    (await caller("POST", "services", bodies.LEGACY_SERVICE | {"name": "demo"})).ok()
    (await caller("POST", "jobs", bodies.job(spec=bodies.FULL_CLUSTER_SPEC))).ok()
    statuses = await asyncio.to_thread(fuzz, caller)
    assert statuses.keys() >= {200, 400, 403, 404, 409}, statuses
