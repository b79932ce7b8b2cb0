"""The `raycontroller` command.

Commands import their work lazily, so that help and mistakes are answered at once.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import click

from raycontroller import __version__
from raycontroller.cli.apiserver import apiserver
from raycontroller.cli.insight import completion, explain, plan, render
from raycontroller.cli.kubectl_flags import KubectlGroup
from raycontroller.cli.run import run
lazy from raycontroller.api.crds import render_crds

_PROGRAM = "raycontroller"


@click.group(
    cls=KubectlGroup,
    commands=[apiserver, completion, explain, plan, render, run],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def commands() -> None:
    """A Kubernetes operator for Ray, and a drop-in replacement for KubeRay.

    \b
    To try it against the current kubeconfig:
      raycontroller crds | kubectl apply -f -
      raycontroller run
    """


@commands.command()
@click.option(
    "--output-dir",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write one file for each definition to DIR, and print nothing.",
)
def crds(output_dir: Path | None) -> None:
    """Print the CustomResourceDefinitions as YAML."""
    files = render_crds()
    if output_dir is None:
        click.echo("".join(files.values()), nl=False)
        return
    try:
        output_dir.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (output_dir / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise click.ClickException(
            f"cannot write {error.filename or output_dir}: {error.strerror}; choose another --output-dir"
        ) from error


def main(args: Sequence[str] | None = None) -> NoReturn:
    try:
        sys.exit(commands.main(args, _PROGRAM, standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        click.echo(f"{_PROGRAM}: {_one_line(error)}", err=True)
        sys.exit(error.exit_code)
    except click.Abort:
        sys.exit(130)


def _one_line(error: click.ClickException) -> str:
    message = " ".join(error.format_message().splitlines())
    if isinstance(error, click.UsageError) and error.ctx:
        return f"{message} (see '{error.ctx.command_path} --help')"
    return message
