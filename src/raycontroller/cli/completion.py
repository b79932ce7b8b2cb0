"""What the shell offers for a resource, a namespace or a context."""

import click

from raycontroller.cli.connection import read_contexts, with_client
from raycontroller.insight.kinds import RAY_KINDS, find_kind
from raycontroller.kube.resources import NAMESPACES, Resource
lazy from raycontroller.kube.client import Client, Scope

_COMPLETION_SECONDS = 3.0


def complete_context(ctx: click.Context, _: click.Parameter, start: str) -> list[str]:
    contexts, _current = read_contexts(ctx.params)
    return [name for name in contexts if name.startswith(start) and name.isprintable()]


def complete_namespace(ctx: click.Context, _: click.Parameter, start: str) -> list[str]:
    return _names(ctx, NAMESPACES, start)


def complete_resource(ctx: click.Context, _: click.Parameter, start: str) -> list[str]:
    word, slash, name = start.partition("/")
    if given := ctx.params.get("words"):
        kind = find_kind(given[0]) if len(given) == 1 else None
        return _names(ctx, kind, start) if kind else []
    if slash:
        return [f"{word}/{each}" for each in _names(ctx, kind, name)] if (kind := find_kind(word)) else []
    return [each.lower() for each in RAY_KINDS if each.lower().startswith(start.lower())]


def _names(ctx: click.Context, resource: Resource, start: str) -> list[str]:
    async def listed(client: Client, namespace: str) -> list[str]:
        scope = Scope(resource, None if resource == NAMESPACES else namespace)
        pages = client.pages(scope, metadata_only=True)
        return [item["metadata"]["name"] async for page in pages for item in page["items"]]

    limits = {"timeout": _COMPLETION_SECONDS, "login_timeout": _COMPLETION_SECONDS}
    try:
        return [name for name in with_client(ctx.params | limits, listed) if name.startswith(start)]
    except click.ClickException:
        # Anything printed would land in the middle of the line that is being typed.
        return []
