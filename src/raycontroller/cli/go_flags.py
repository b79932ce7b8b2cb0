"""The syntax of Go's `flag` package on top of click, so that KubeRay's arguments work as they are."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import click

BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}


class Switch(click.Option):
    """A boolean flag. Bare means true, and a value needs `=`."""

    def type_cast_value(self, ctx: click.Context, value: Any) -> bool | None:
        if not isinstance(value, str):
            return None
        if value not in BOOLEANS:
            raise click.UsageError(f"{self.opts[0]}={value!r}: use true or false", ctx)
        return BOOLEANS[value]

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return f"{', '.join(self.opts)}[=BOOL]", self.help or ""


class GoCommand(click.Command):
    """Takes `-flag` and `--flag` alike. Flags are built on first use, to keep other commands quick."""

    def __init__(self, *args: Any, flags: Callable[[], Sequence[click.Option]], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._build_flags = flags

    @cached_property
    def _flags(self) -> dict[str, click.Option]:
        return {name: flag for flag in self._build_flags() for name in flag.opts}

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*dict.fromkeys(self._flags.values()), *super().get_params(ctx)]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, list(self._respell(ctx, iter(args))))

    def _respell(self, ctx: click.Context, args: Iterator[str]) -> Iterator[str]:
        """Yields each flag as `--name=value`."""
        for arg in args:
            # KubeRay's chart passes an empty argument when it has no feature gates.
            if arg in ("", "--"):
                continue
            if not arg.startswith("-"):
                # Go would stop here and drop every later flag without a word.
                if ctx.resilient_parsing:
                    continue
                hint = (
                    "join a boolean to its flag, as in --flag=false" if arg in BOOLEANS else "give only flags"
                )
                raise click.UsageError(f"unexpected argument {arg!r}: {hint}", ctx)
            name, equals, value = arg.removeprefix("-").removeprefix("-").partition("=")
            flag = self._flags.get(f"--{name}")
            if flag is None:
                yield "--help" if name == "h" else f"--{name}"
            elif equals or isinstance(flag, Switch):
                yield f"--{name}={value if equals else 'true'}"
            elif (following := next(args, None)) is not None:
                yield f"--{name}={following}"
            elif ctx.resilient_parsing:
                yield f"--{name}"
            else:
                raise click.UsageError(f"--{name} needs a value", ctx)
