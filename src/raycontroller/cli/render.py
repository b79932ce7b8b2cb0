"""The output of `raycontroller render`."""

import re
from collections.abc import Mapping
from typing import Any

import click
import yaml

from raycontroller.cli.checked_files import Files, admitted
from raycontroller.cli.connection import context_namespace
from raycontroller.cli.terminal import print_json, print_lines, printable
from raycontroller.insight.rendering import Child, Renderer, as_created
from raycontroller.settings import Settings


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # Kubernetes reads more words as booleans and numbers than PyYAML does.
        style = "|" if "\n" in text else "'" if re.fullmatch(r"[yYnN]|[-+.\d][-+.\d_eEo]*", text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_multi_representer(str, lambda dumper, word: dumper.represent_text(str(word)))


def show_children(settings: Settings, flags: Mapping[str, Any]) -> int:
    """Returns the exit code. A mistake anywhere leaves the output empty, so no pipe gets a part of it."""
    files, renderer = Files(flags), Renderer(settings, flags["all_pods"])
    namespace = flags["namespace"] or context_namespace(flags)
    rendered: list[tuple[str, Child]] = []
    for written in files.resources():
        with files.noting(written):
            resource = as_created(admitted(written, files.placed(written, namespace)), owned=False)
            children = renderer.children(written.kind, resource)
            rendered += ((f"{written.kind}/{resource.name}", child) for child in children)
            if not children:
                note = f"{written.kind}/{resource.name} is valid, and runs on a cluster that it selects"
                print_lines([note], err=True)
    if files.complain():
        return 1
    if flags["output"] == "json":
        print_json({"apiVersion": "v1", "kind": "List", "items": [child.manifest for _, child in rendered]})
        return 0
    for owner, child in rendered:
        heading = printable(f"{owner}: {child.remark}" if child.remark else owner)
        text = yaml.dump(child.manifest, Dumper=_Dumper, width=2**20)
        click.echo(f"---\n# {heading}\n{text}", nl=False)
    return 0
