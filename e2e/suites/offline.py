"""What the suites would fetch from the internet, provided inside the sandbox."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from e2e.sandbox.cache import cached
from e2e.sandbox.images import Image, build, ray_image
from e2e.sandbox.isolation import NODE_IP
from e2e.sandbox.processes import run
from e2e.sandbox.sandbox import Sandbox

# The suites' YAML files name this version, whichever the rest of them use.
_FIXED_VERSION = "2.52.0"
_OTHER_NAMES = (
    "rayproject/ray:2.51.0",
    "library/redis:7.4",
    "library/redis:7.4.0",
    "rancher/curl:1",
    "istio/iptables:1.27-2026-02-26T19-02-11",
)
_FILE_SERVER = f"""
import ssl, sys
from aiohttp import web
files, certificate, key = sys.argv[1:]
app, tls = web.Application(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
app.router.add_static("/", files)
tls.load_cert_chain(certificate, key)
web.run_app(app, host="{NODE_IP}", port=443, ssl_context=tls)
"""


def load_images(sandbox: Sandbox, ray_version: str) -> None:
    for version in dict.fromkeys((ray_version, _FIXED_VERSION)):
        ray = ray_image(version)
        recipe = Path(__file__).with_name("offline.Dockerfile")
        sandbox.load(Image(build(_certificate(), recipe, BASE_IMAGE=ray.id), ray.name))
    sandbox.alias(f"rayproject/ray:{_FIXED_VERSION}", *_OTHER_NAMES)


@contextmanager
def file_server(sandbox: Sandbox, files: Path) -> Iterator[None]:
    """Over TLS, since Ray took no other kind of URL at the versions that the suites use."""
    tls = _certificate()
    with sandbox.serve(sys.executable, "-c", _FILE_SERVER, files, tls / "tls.crt", tls / "tls.key"):
        yield


def _certificate() -> Path:
    def make(folder: Path) -> None:
        run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "3650"),
            *("-subj", "/CN=file-server", "-addext", f"subjectAltName=IP:{NODE_IP}"),
            *("-keyout", folder / "tls.key", "-out", folder / "tls.crt"),
        )

    return cached("file-server-certificate", NODE_IP, make)
