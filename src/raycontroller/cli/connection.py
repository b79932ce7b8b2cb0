"""The cluster and the namespace that kubectl's flags choose."""

import os
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any
lazy import asyncio
lazy from contextlib import aclosing

import click

from raycontroller.cli.terminal import printable
lazy from raycontroller.kube.client import Client
lazy from raycontroller.kube.credentials import Credentials
lazy from raycontroller.kube.errors import KubeError
lazy from raycontroller.kube.loaders import loaders


def with_client[T](flags: Mapping[str, Any], work: Callable[[Client, str], Awaitable[T]]) -> T:
    """Runs `work` with a client and the chosen namespace."""

    async def connected() -> T:
        credentials = Credentials(flags.get("kubeconfig"), flags.get("context"))
        # A plugin may wait for the user to log in, which is not the cluster's time.
        async with asyncio.timeout(flags.get("login_timeout")):
            access = await credentials.current()
        async with aclosing(Client(credentials)) as client, asyncio.timeout(flags["timeout"] or None):
            return await work(client, flags.get("namespace") or access.namespace or "default")

    try:
        return asyncio.run(connected())
    except KubeError as error:
        raise click.ClickException(printable(str(error))) from error
    except TimeoutError as error:
        message = f"the cluster did not answer within {flags['timeout']:g} s; see --request-timeout"
        raise click.ClickException(message) from error


def context_namespace(flags: Mapping[str, Any]) -> str:
    """For a command that must work without a cluster, and so runs no login plugin."""
    namespaces, current = read_contexts(flags)
    if flags["context"] and flags["context"] not in namespaces:
        raise click.ClickException(f"the kubeconfig has no context {flags['context']!a}")
    return namespaces.get(flags["context"] or current) or "default"


def read_contexts(flags: Mapping[str, Any]) -> tuple[dict[str, str], str]:
    """The namespace of each context, and the current one. Nothing if there is no usable kubeconfig."""
    paths = (flags.get("kubeconfig") or os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    try:
        # The loader would log each file that is missing.
        present = os.pathsep.join(path for path in paths if Path(path).expanduser().is_file())
        config = loaders.kube_config.KubeConfigMerger(present or os.devnull).config
        namespaces = {str(it["name"]): it["context"].safe_get("namespace") for it in config["contexts"]}
        return namespaces, config.safe_get("current-context")
    # The loader lets out whatever a malformed file causes.
    except Exception:
        return {}, ""
