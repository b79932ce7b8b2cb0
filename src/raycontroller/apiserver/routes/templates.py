"""Compute templates."""

import asyncio
from collections.abc import Collection
from itertools import batched

from raycontroller.api.validation.names import is_subdomain
from raycontroller.apiserver.call import Call, Operation
from raycontroller.apiserver.errors import Failure
from raycontroller.apiserver.translate.templates import TEMPLATES, config_map, read_template, template_reply
from raycontroller.apiserver.wire.message import Empty
from raycontroller.apiserver.wire.templates import ComputeTemplate, ComputeTemplates
from raycontroller.kube.client import Client, Scope
from raycontroller.kube.objects import Key, Manifest
from raycontroller.kube.resources import CONFIG_MAPS

_ALL = "/namespaces/{namespace}/compute_templates"
_NOUN = "compute template"
_AT_ONCE = 8


async def find_templates(
    client: Client, namespace: str, names: Collection[str]
) -> dict[str, ComputeTemplate]:
    """Those of `names` that exist."""
    keys = [Key(namespace, name) for name in sorted(names) if is_subdomain(name)]
    found: list[Manifest | None] = []
    for batch in batched(keys, _AT_ONCE, strict=False):
        found += await asyncio.gather(*(client.find(CONFIG_MAPS, key) for key in batch))
    return {
        stored["metadata"]["name"]: read_template(stored)
        for stored in found
        if stored and TEMPLATES.matches(stored["metadata"].get("labels", {}))
    }


async def _create(call: Call, given: ComputeTemplate) -> Manifest:
    call.agree(namespace=given.namespace)
    stored = await call.client.create(CONFIG_MAPS, config_map(given, call.path["namespace"]))
    return template_reply(read_template(stored))


async def _get(call: Call, _: Empty) -> Manifest:
    return template_reply(read_template(await call.get(CONFIG_MAPS, TEMPLATES, _NOUN)))


async def _list(call: Call, _: Empty) -> Manifest:
    replies = []
    async for page in call.client.pages(Scope(CONFIG_MAPS, call.namespace, TEMPLATES)):
        for stored in page["items"]:
            try:
                replies.append(template_reply(read_template(stored)))
            except Failure as damage:
                call.warnings.append(str(damage))
    return {"computeTemplates": replies}


async def _delete(call: Call, _: Empty) -> Manifest:
    stored = await call.get(CONFIG_MAPS, TEMPLATES, _NOUN)
    await call.client.delete(CONFIG_MAPS, call.key, stored["metadata"]["uid"])
    return {}


OPERATIONS = (
    Operation(
        "POST",
        _ALL,
        "createComputeTemplate",
        "Create a template",
        _create,
        ComputeTemplate,
        body=ComputeTemplate,
    ),
    Operation("GET", _ALL + "/{name}", "getComputeTemplate", "Get a template", _get, ComputeTemplate),
    Operation("GET", _ALL, "listComputeTemplates", "List a namespace's templates", _list, ComputeTemplates),
    Operation(
        "GET", "/compute_templates", "listAllComputeTemplates", "List all templates", _list, ComputeTemplates
    ),
    Operation("DELETE", _ALL + "/{name}", "deleteComputeTemplate", "Delete a template", _delete, Empty),
)
