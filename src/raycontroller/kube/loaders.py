"""kubernetes-asyncio's loaders of credentials, without its generated API classes.

The loaders name two of those, and need neither when they are given a Configuration to fill.
"""

from dataclasses import dataclass, field

from raycontroller.kube.library import import_alone


@dataclass
class Configuration:
    """What the loaders fill in."""

    host: str = ""
    proxy: str | None = None
    ssl_ca_cert: str | None = None
    cert_file: str | None = None
    key_file: str | None = None
    verify_ssl: bool = True
    tls_server_name: str | None = None
    api_key: dict[str, str] = field(default_factory=dict, repr=False)


loaders = import_alone(
    "kubernetes_asyncio", "config", {"client": {"ApiClient": object, "Configuration": Configuration}}
)
