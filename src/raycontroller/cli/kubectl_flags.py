"""The flags of `explain`, `render` and `plan`, spelled as kubectl's users expect."""

import re

import click

from raycontroller.cli.completion import complete_context, complete_namespace
from raycontroller.kube.duration import duration_seconds
lazy from raycontroller.setting_types import DNS_LABEL

_LEADING_FLAG = re.compile("(?:-[no]|--(?:namespace|output|context|kubeconfig|request-timeout)(?==|$))(.*)")


class KubectlGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Hands kubectl's flags from before a command to that command."""
        at = 0
        while at < len(args) and (flag := _LEADING_FLAG.match(args[at])):
            # The value is attached, or else it is the next argument.
            at += 1 if flag[1] else 2
        flags, rest = args[:at], args[at:]
        if rest and rest[0] in self.commands:
            rest[1:1] = flags
        return super().parse_args(ctx, rest)


class KubectlCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Takes `-o=json`, of which click would make the value `=json`."""
        split = (arg.split("=", 1) if re.match("-[fno]=", arg) else [arg] for arg in args)
        return super().parse_args(ctx, [part for parts in split for part in parts])


def file_flags() -> list[click.Parameter]:
    return [
        click.Option(
            ["-f", "--filename", "files"],
            multiple=True,
            required=True,
            type=click.Path(allow_dash=True, readable=False),
            help="A YAML or JSON file, a folder of them, or - for standard input. May be repeated.",
        ),
        click.Option(["-R", "--recursive"], is_flag=True, help="Also read the folders inside a folder."),
    ]


def cluster_flags(*formats: str) -> list[click.Parameter]:
    """The first of `formats` is the default."""
    return [
        click.Option(
            ["-n", "--namespace"],
            metavar="NAME",
            callback=_namespace,
            shell_complete=complete_namespace,
            help="The namespace. Without it, the context's.",
        ),
        click.Option(["-o", "--output"], type=click.Choice(formats), default=formats[0], help="The format."),
        click.Option(
            ["--context"], metavar="NAME", shell_complete=complete_context, help="The kubeconfig's context."
        ),
        click.Option(
            ["--kubeconfig"],
            type=click.Path(dir_okay=False),
            help="The kubeconfig. Without it, $KUBECONFIG, then ~/.kube/config.",
        ),
    ]


def timeout_flag() -> click.Parameter:
    return click.Option(
        ["--request-timeout", "timeout"],
        metavar="DURATION",
        default="30s",
        show_default=True,
        callback=_seconds,
        help="How long the cluster may take in all; 0 for no limit.",
    )


def settings_flags() -> list[click.Parameter]:
    """Those flags of `run` that bear on Pods."""
    return [
        click.Option(["--config"], type=click.Path(dir_okay=False), help="The operator's config file."),
        click.Option(["--feature-gates", "gates"], metavar="GATES", help="The operator's, as Name=true."),
        click.Option(["--batch-scheduler"], metavar="NAME", help="The operator's gang scheduler."),
    ]


def _namespace(ctx: click.Context, _: click.Parameter, name: str | None) -> str | None:
    if not name:
        return name

    if not re.fullmatch(DNS_LABEL, name):
        raise click.BadParameter("a namespace has at most 63 lower-case letters, digits and inner hyphens")
    return name


def _seconds(ctx: click.Context, _: click.Parameter, text: str) -> float:
    # kubectl takes a bare number for seconds.
    seconds = duration_seconds(f"{text}s" if text.isdecimal() else text)
    if seconds is None:
        raise click.BadParameter("use a duration such as 5s or 2m")
    return seconds
