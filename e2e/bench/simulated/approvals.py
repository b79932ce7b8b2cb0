"""Stands in for the controllers of a gateway and of cert-manager, which accept whatever they get."""

from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import CERTIFICATES, GATEWAYS, HTTP_ROUTES, Resource

CONDITIONS = {
    CERTIFICATES: ("Ready",),
    GATEWAYS: ("Accepted", "Programmed"),
    HTTP_ROUTES: ("Accepted", "ResolvedRefs"),
}


def approving_status(kind: Resource, manifest: Manifest) -> Manifest:
    holds = {"status": "True", "observedGeneration": manifest["metadata"]["generation"]}
    status = {"conditions": [{"type": name, **holds} for name in CONDITIONS[kind]]}
    if kind == HTTP_ROUTES:
        return {"parents": [{"parentRef": parent, **status} for parent in manifest["spec"]["parentRefs"]]}
    return status
