"""A real gateway in the sandbox: Traefik, with just enough of the Gateway API's kinds for it to start."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from e2e.sandbox.cache import tools
from e2e.sandbox.sandbox import Sandbox

GATEWAY_CLASS = "traefik"
URL = "http://127.0.0.1:80/"

_GROUP = "gateway.networking.k8s.io"
_PLURALS = {
    "BackendTLSPolicy": "backendtlspolicies",
    "Gateway": "gateways",
    "GatewayClass": "gatewayclasses",
    "GRPCRoute": "grpcroutes",
    "HTTPRoute": "httproutes",
    "ReferenceGrant": "referencegrants",
    "TLSRoute": "tlsroutes",
}


@contextmanager
def traefik(sandbox: Sandbox) -> Iterator[None]:
    """Serves every Gateway of GATEWAY_CLASS at URL, inside the sandbox."""
    sandbox.kubectl("apply", "-f", "-", input="\n".join(json.dumps(_definition(kind)) for kind in _PLURALS))
    sandbox.wait_for_crds()
    gateway_class = {
        "apiVersion": f"{_GROUP}/v1",
        "kind": "GatewayClass",
        "metadata": {"name": GATEWAY_CLASS},
        "spec": {"controllerName": "traefik.io/gateway-controller"},
    }
    sandbox.kubectl("apply", "-f", "-", input=json.dumps(gateway_class))
    flags = (
        "--entrypoints.web.address=127.0.0.1:80",
        "--providers.kubernetesgateway",
        "--global.checknewversion=false",
        "--global.sendanonymoususage=false",
    )
    with sandbox.serve(tools("traefik", "traefik") / "traefik", *flags):
        yield


def _definition(kind: str) -> dict[str, Any]:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"served": True, "schema": schema, "subresources": {"status": {}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{_PLURALS[kind]}.{_GROUP}",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": _GROUP,
            "scope": "Cluster" if kind == "GatewayClass" else "Namespaced",
            "names": {"kind": kind, "plural": _PLURALS[kind]},
            "versions": [{"name": name, "storage": name == "v1", **version} for name in ("v1", "v1beta1")],
        },
    }
