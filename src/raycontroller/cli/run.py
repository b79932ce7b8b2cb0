"""`raycontroller run`: from flags to a running operator."""

import os
from typing import Any

import click
lazy import structlog

from raycontroller.cli.go_flags import GoCommand
lazy from raycontroller.cli import operator
lazy from raycontroller.cli.flags import operator_flags
lazy from raycontroller.cli.sources import read_settings
lazy from raycontroller.runtime.logs import configure_logs
lazy from raycontroller.settings import Settings


def _flags() -> list[click.Option]:
    """Keeps the import lazy: the decorator below would resolve any name that it is given."""
    return operator_flags()


@click.command(cls=GoCommand, flags=_flags)
@click.pass_context
def run(ctx: click.Context, /, **flags: Any) -> None:
    """Run the operator.

    It takes KubeRay's flags, config file and environment variables. A flag has one dash or two, and its value
    follows a space or '='; a boolean's value needs the '='.
    """
    settings, ignored = read_settings(flags, os.environ)
    start_logs(settings, ignored)

    ctx.exit(operator.run(settings))


def start_logs(settings: Settings, ignored: list[str]) -> None:
    try:
        configure_logs(
            level=settings.zap_log_level,
            encoder=settings.log_stdout_encoder,
            stacktrace_level=settings.zap_stacktrace_level,
            time_encoding=settings.zap_time_encoding,
            file=settings.log_file,
            file_encoder=settings.log_file_encoder,
        )
    except OSError as error:
        raise click.ClickException(
            f"cannot open the log file {settings.log_file}: {error.strerror}; put it on a writable volume"
        ) from error
    for note in ignored:
        structlog.get_logger(logger_name="setup").warning(note)
