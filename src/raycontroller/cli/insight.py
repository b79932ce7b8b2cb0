"""The flags and help of `explain`, `render`, `plan` and `completion`. Each loads its work when it runs."""

import gc
import os
import re
from typing import Any

import click
from click.shell_completion import get_completion_class

from raycontroller.cli.completion import complete_resource
from raycontroller.cli.kubectl_flags import (
    KubectlCommand,
    cluster_flags,
    file_flags,
    settings_flags,
    timeout_flag,
)
from raycontroller.cli.terminal import print_lines
from raycontroller.insight.kinds import RAY_KINDS, find_kind
lazy from raycontroller.cli.explain import show_explanation
lazy from raycontroller.cli.plan import show_plans
lazy from raycontroller.cli.render import show_children
lazy from raycontroller.cli.sources import read_settings
lazy from raycontroller.settings import Settings

_SETTINGS = "Pods depend on the operator's settings: give it the same flags and environment variables."


@click.command(cls=KubectlCommand, params=[*cluster_flags("text", "json"), timeout_flag(), *settings_flags()])
@click.argument("words", nargs=-1, metavar="KIND/NAME", shell_complete=complete_resource)
def explain(words: tuple[str, ...], **flags: Any) -> None:
    """Show a resource down to its Pods, and what blocks it.

    \b
      raycontroller explain rayservice/greeter
      raycontroller explain rayjobs train -n team-a -o json
    """
    parts = words[0].split("/") if len(words) == 1 else words
    if len(parts) != 2:
        raise click.UsageError("name one resource, as in rayjob/NAME or rayjob NAME")
    if (kind := find_kind(parts[0])) is None:
        raise click.UsageError(f"{parts[0]!a} is no Ray kind; use one of {', '.join(RAY_KINDS).lower()}")
    if not re.fullmatch("[a-z0-9][-.a-z0-9]*", parts[1]):
        raise click.UsageError(f"{parts[1]!a} is no name; names have lower-case letters, digits and hyphens")
    settings = _start(flags)

    show_explanation(kind, parts[1], settings, flags)


@click.command(
    cls=KubectlCommand,
    params=[*file_flags(), *cluster_flags("yaml", "json"), *settings_flags()],
    epilog=_SETTINGS,
)
@click.option("--all-pods", is_flag=True, help="Print every worker Pod, not one for each group.")
@click.pass_context
def render(ctx: click.Context, /, **flags: Any) -> None:
    """Check manifests, and print the Pods and Services they get.

    It needs no cluster. Other kinds in the files are passed over.

    \b
      raycontroller render -f cluster.yaml
      kustomize build . | raycontroller render -f - > /dev/null
    """
    settings = _start(flags)

    ctx.exit(show_children(settings, flags))


@click.command(
    cls=KubectlCommand,
    params=[*file_flags(), *cluster_flags("text", "json"), timeout_flag(), *settings_flags()],
    epilog=_SETTINGS,
)
@click.option("--server-side", is_flag=True, help="Plan for `kubectl apply --server-side --force-conflicts`.")
@click.option("--field-manager", metavar="NAME", default="kubectl", help="The manager for --server-side.")
@click.option("--exit-code", is_flag=True, help="Exit with 3 if anything would change.")
@click.pass_context
def plan(ctx: click.Context, /, **flags: Any) -> None:
    """Say what applying manifests would do, and which field causes it.

    It changes nothing. Like `kubectl diff`, it needs the right to patch the resources.

    \b
      raycontroller plan -f service.yaml
    """
    settings = _start(flags)

    ctx.exit(show_plans(settings, flags))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands in a shell.

    \b
      source <(raycontroller completion bash)    # or zsh
      raycontroller completion fish | source
    """
    root, script = ctx.find_root(), get_completion_class(shell)
    assert script
    assert root.info_name
    click.echo(script(root.command, {}, root.info_name, f"_{root.info_name.upper()}_COMPLETE").source())


def _start(flags: dict[str, Any]) -> Settings:
    # The process is over in a moment, and collections would take a fifth of that.
    gc.disable()
    click.get_current_context().call_on_close(_resume_collecting)

    given = {name: flags[name] for name in ("config", "gates", "batch_scheduler")}
    settings, ignored = read_settings(given, os.environ)
    print_lines((f"warning: {note}" for note in ignored), err=True)
    return settings


def _resume_collecting() -> None:
    gc.freeze()
    gc.enable()
