"""The output of `raycontroller explain`."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

import click

from raycontroller.cli.connection import with_client
from raycontroller.cli.terminal import print_json, print_lines
from raycontroller.insight.explaining import Explanation, explain
from raycontroller.insight.tree import draw
from raycontroller.kube.client import Client
from raycontroller.kube.errors import NotFound
from raycontroller.kube.objects import Key
from raycontroller.kube.resources import Resource
from raycontroller.settings import Settings

_WIDEST = 200
_MOST_LINES = 12


def show_explanation(kind: Resource, name: str, settings: Settings, flags: Mapping[str, Any]) -> None:
    async def ask(client: Client, namespace: str) -> Explanation:
        try:
            return await explain(client, kind, Key(namespace, name), settings)
        except NotFound as error:
            raise click.ClickException(f"there is no {kind.kind} {name} in namespace {namespace}") from error

    explanation = with_client(flags, ask)
    if flags["output"] == "json":
        print_json(asdict(explanation))
    else:
        print_lines(_lines(explanation))


def _lines(explanation: Explanation) -> Iterator[str]:
    yield from (line if len(line) <= _WIDEST else f"{line[:_WIDEST]}…" for line in draw(explanation.tree))
    yield ""
    yield from (f"Warning: {each}." for each in explanation.warnings)
    if (blocker := explanation.blocker) is None:
        yield "Nothing blocks it."
        return
    yield f"{'Waiting' if blocker.waiting else 'Blocked'} at {blocker.kind}/{blocker.name}: {blocker.reason}"
    said = blocker.message.splitlines()
    # Ray's messages start with what failed, and end with the exception.
    shown = said if len(said) <= _MOST_LINES else [said[0], "…", *said[2 - _MOST_LINES :]]
    yield from (f"  {line}" for line in shown)
    yield f"What to do: {blocker.remedy}"
