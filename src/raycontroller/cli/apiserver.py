"""`raycontroller apiserver`: from flags to a running API server."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
lazy from pydantic import TypeAdapter, ValidationError

from raycontroller.cli.go_flags import GoCommand, Switch
from raycontroller.cli.run import start_logs
from raycontroller.kube.duration import duration_seconds
lazy from raycontroller.cli import apiserver_process
lazy from raycontroller.cli.flags import operator_flags
lazy from raycontroller.cli.mistakes import advice
lazy from raycontroller.cli.sources import read_settings
lazy from raycontroller.setting_types import Address, Listener

# The operator's settings that mean the same here.
_SHARED = re.compile(r"kubeconfig|log_.*|zap_.*")
_WITHOUT_EFFECT = {"rpc_port": "--rpcPortFlag", "swagger_path": "--localSwaggerPath"}


def _checked(
    convert: Callable[[str], object],
) -> Callable[[click.Context, click.Parameter, str | None], object]:
    def callback(_ctx: click.Context, _flag: click.Parameter, text: str | None) -> object:
        try:
            return convert(text) if text else None
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    return callback


def _address_or_off(text: str) -> Address | None:
    try:
        address: Address | None = TypeAdapter(Listener).validate_python(text)
    except ValidationError as error:
        raise ValueError(advice(error.errors()[0])) from error
    return address


def _address(text: str) -> Address:
    if address := _address_or_off(text):
        return address
    raise ValueError("use HOST:PORT, or :PORT")


def _seconds(text: str) -> float:
    if seconds := duration_seconds(text):
        return seconds
    raise ValueError("use a duration such as 30s or 2m")


def _origin(text: str) -> str:
    if not re.fullmatch(r"\*|https?://[-\w.:\[\]]+", text, re.ASCII):
        raise ValueError("use one origin, such as https://console.example.com")
    return text


def _flags() -> list[click.Option]:
    def value(metavar: str, convert: Callable[[str], object], *names: str, help: str) -> click.Option:
        return click.Option(names, metavar=metavar, callback=_checked(convert), help=help)

    return [
        value(
            "HOST:PORT",
            _address,
            "--address",
            "--httpPortFlag",
            "address",
            help="Where to listen. Without TLS, an empty host is loopback.  [default: :8888]",
        ),
        value(
            "DIR",
            Path,
            "--cert-dir",
            help="Serve TLS whenever DIR holds tls.crt and tls.key, and reload them.",
        ),
        Switch(
            ["--tls-terminated-upstream"], help="Serve plain HTTP beyond loopback, for a proxy that ends TLS."
        ),
        Switch(["--allow-anonymous"], help="Run calls that have no token with the server's own account."),
        Switch(
            ["--enable-api-server-v2", "enable_v2"],
            help="Pass Kubernetes' own API for Ray through.  [default: true]",
        ),
        value(
            "ORIGIN",
            _origin,
            "--cors-allow-origin",
            "cors_origin",
            help="The one site whose pages may call the API.",
        ),
        value(
            "DURATION",
            _seconds,
            "--call-timeout",
            "--grpc_timeout",
            "call_timeout",
            help="Time for all that a call asks of Kubernetes and Ray.  [default: 60s]",
        ),
        value(
            "DURATION",
            _seconds,
            "--client-timeout",
            help="Time for a client to send its headers or its body, or to take a reply.  [default: 30s]",
        ),
        Switch(
            ["--enable-metrics", "--collectMetricsFlag", "collect_metrics"],
            help="Serve /metrics.  [default: true]",
        ),
        value(
            "HOST:PORT",
            _address_or_off,
            "--metrics-addr",
            "metrics_address",
            help="Serve /metrics here too, in plain HTTP.",
        ),
        value(
            "HOST:PORT",
            _address_or_off,
            "--health-probe-bind-address",
            "probe_address",
            help="Serve /healthz and /readyz here, in plain HTTP.",
        ),
        *(flag for flag in operator_flags() if _SHARED.fullmatch(flag.name or "")),
        click.Option(
            ["--logFilePath", "kuberay_log_file"], metavar="FILE", help="KubeRay's name for --log-file-path."
        ),
        *(
            click.Option([flag, name], help="Accepted for KubeRay's sake; has no effect.")
            for name, flag in _WITHOUT_EFFECT.items()
        ),
    ]


@click.command(cls=GoCommand, flags=_flags)
@click.pass_context
def apiserver(ctx: click.Context, /, **flags: Any) -> None:
    """Serve the HTTP API for services, jobs and clusters.

    Every call runs with the Kubernetes bearer token that it carries.
    """
    given = {name: value for name, value in flags.items() if value is not None}
    ignored = [
        f"{flag} has no effect; remove it" for name, flag in _WITHOUT_EFFECT.items() if given.pop(name, None)
    ]
    given.setdefault("log_file", given.pop("kuberay_log_file", None))
    settings, _ = read_settings(
        {name: given.pop(name) for name in list(given) if _SHARED.fullmatch(name)}, {}
    )
    start_logs(settings, ignored)

    ctx.exit(apiserver_process.run(settings.kubeconfig, given))
