"""Where the API server is and how to authenticate to it, kept fresh while tokens and certificates rotate."""

import asyncio
import os
import re
import ssl
import time
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.request import getproxies, proxy_bypass

import structlog
from yarl import URL

from raycontroller.kube import metrics
from raycontroller.kube.errors import BadCredentials
from raycontroller.kube.loaders import Configuration, loaders

log = structlog.get_logger(logger_name="credentials")

REFRESH_SECONDS = 60.0
_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


@dataclass(frozen=True, slots=True)
class Access:
    server: str
    namespace: str
    """The Pod's own, or that of the kubeconfig's context."""
    tls: ssl.SSLContext
    anonymous_tls: ssl.SSLContext
    """Trusts the same server, and presents no client certificate."""
    server_name: str | None
    proxy: str | None
    authorization: str | None = field(repr=False)

    @property
    def host(self) -> str:
        return self.server.split("/")[2]


class Credentials:
    """Uses `kubeconfig`, else $KUBECONFIG, else the Pod's service account, else ~/.kube/config."""

    def __init__(self, kubeconfig: str | os.PathLike[str] | None = None, context: str | None = None) -> None:
        self._context = context
        self._kubeconfig = os.fspath(kubeconfig or os.environ.get("KUBECONFIG", ""))
        if not self._kubeconfig and "KUBERNETES_SERVICE_HOST" not in os.environ:
            self._kubeconfig = "~/.kube/config"
        self._loader: Any = None
        self._access: Access | None = None
        self._fresh_until = 0.0
        self._loading = asyncio.Lock()

    async def current(self) -> Access:
        async with self._loading:
            if self._access is None:
                self._access = await self._load()
            elif time.monotonic() >= self._fresh_until:
                try:
                    self._access = await self._load()
                except BadCredentials as error:
                    log.error("Keeping the credentials in use", error=str(error))
            return self._access

    def reject(self, access: Access) -> None:
        """The server refused these, so read them afresh; once, however many requests it refused."""
        if access is self._access:
            self._fresh_until = 0.0
            self._loader = None

    async def _load(self) -> Access:
        self._fresh_until = time.monotonic() + REFRESH_SECONDS
        config = Configuration()
        try:
            namespace = await self._configure(config)
            server = config.host.rstrip("/")
            if not re.match("https?://", server):
                raise ValueError("the cluster's server must start with https://")
            return Access(
                server=server,
                namespace=namespace,
                tls=_tls_context(config, config.cert_file, config.key_file),
                anonymous_tls=_tls_context(config, None, None),
                server_name=config.tls_server_name,
                proxy=config.proxy or (_environment_proxy(server) if self._kubeconfig else None),
                authorization=config.api_key.get("BearerToken", "").strip() or None,
            )
        # The loader lets out whatever a malformed file or an exec plugin causes.
        except Exception as error:
            source = f"kubeconfig {self._kubeconfig}" if self._kubeconfig else "the Pod's service account"
            # The file holds keys. A YAML error quotes it from its second line, and the loader after "/{".
            cause = re.split(r"\n|/\{", str(error))[0]
            raise BadCredentials(f"cannot use {source}: {cause}") from error

    async def _configure(self, config: Configuration) -> str:
        if not self._kubeconfig:
            loaders.load_incluster_config(config, try_refresh_token=False)
            return _POD_NAMESPACE.read_text().strip()  # noqa: ASYNC240 - a few bytes on a tmpfs
        if self._loader is None:
            _require_any(self._kubeconfig)
            self._loader = await loaders.load_kube_config(self._kubeconfig, self._context, config)
        else:
            # The same loader runs an exec plugin again only when its token is about to expire.
            await self._loader.load_and_set(config)
        context = self._loader.current_context or {}
        return str(context["context"].get("namespace", "default"))


@dataclass(frozen=True, slots=True)
class Borrowed:
    """Someone else's token, for the server that our own credentials name."""

    own: Credentials | Borrowed
    token: str = field(repr=False)

    async def current(self) -> Access:
        access = await self.own.current()
        # The API server would prefer our certificate to their token.
        return replace(access, tls=access.anonymous_tls, authorization=f"Bearer {self.token}")

    def reject(self, access: Access) -> None:
        """Only its owner can renew the token."""


def _require_any(paths: str) -> None:
    if not any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep)):
        raise FileNotFoundError("no such file, or its folder may not be entered")


def _environment_proxy(server: str) -> str | None:
    url = URL(server)
    is_local = url.host in ("localhost", "127.0.0.1", "::1")
    return None if is_local or proxy_bypass(url.host or "") else getproxies().get(url.scheme)


def _tls_context(config: Configuration, certificate: str | None, key: str | None) -> ssl.SSLContext:
    files = (config.ssl_ca_cert, certificate, key)
    metrics.CERTIFICATE_READS.inc()
    with metrics.CERTIFICATE_ERRORS.count_exceptions():
        contents = tuple(Path(file).read_bytes() for file in files if file)
        return _build_context(*files, config.verify_ssl, hash(contents))


# Connections are pooled by context, so unchanged files must give the same one.
@lru_cache(maxsize=4)
def _build_context(
    authority: str | None, certificate: str | None, key: str | None, verify: bool, _contents: int
) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=authority)
    # Python's strict checks refuse cluster CAs that kubectl accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if certificate:
        context.load_cert_chain(certificate, key)
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context
