"""Rules for `historyServerOptions`."""

from collections.abc import Sequence, Set

from raycontroller.api.gates import Gate
from raycontroller.api.raycluster import RayClusterSpec
from raycontroller.api.raycluster.history import COLLECTOR_CONTAINER, COLLECTOR_VARIABLES
from raycontroller.api.validation.errors import Problem, Problems, under
from raycontroller.api.validation.features import needs_gate
from raycontroller.api.validation.templates import check_reserved, group_pods
from raycontroller.kube.objects import Manifest

_FIELD = "historyServerOptions"
_AZURE_STRING, _AZURE_URL = "AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_ACCOUNT_URL"
_AZURE_MODES = {
    "connection_string": [_AZURE_STRING],
    "workload_identity": [_AZURE_URL],
    "default": [_AZURE_URL],
}


def check_history(spec: RayClusterSpec, gates: Set[Gate]) -> Problems:
    if spec.history_server_options is None:
        return
    yield from needs_gate(_FIELD, Gate.RAY_CLUSTER_HISTORY_SERVER, gates)
    if spec.collector is None:
        yield Problem(f"{_FIELD}.collectorOptions", "is required")
        return
    if not spec.collector.image:
        yield Problem(f"{_FIELD}.collectorOptions.image", "is required")
    yield from under(f"{_FIELD}.collectorOptions", _check_environment(spec.collector.env))
    for field, pod in group_pods(spec):
        for key in ("containers", "initContainers"):
            yield from check_reserved(f"{field}.{key}", pod.get(key, ()), [COLLECTOR_CONTAINER], _FIELD)


def _check_environment(env: Sequence[Manifest]) -> Problems:
    yield from check_reserved("env", env, COLLECTOR_VARIABLES, "the operator")
    literals = {entry["name"]: entry.get("value", "").strip().lower() for entry in env}
    given = {entry["name"] for entry in env if entry.get("value") or entry.get("valueFrom")}
    backend = literals.get("STORAGE_BACKEND")
    if not backend:
        yield Problem("env", "needs STORAGE_BACKEND, with a literal value: GCS, S3, AZUREBLOB or ALIYUNOSS")
        return
    # A backend needs one variable from each of its lists.
    # Any other backend is left to the collector, which may be newer than we are.
    needs = {
        "gcs": [["GCS_BUCKET"]],
        "s3": [["S3_REGION"]],
        "azureblob": [
            _AZURE_MODES.get(literals.get("AZURE_STORAGE_AUTH_MODE", ""), [_AZURE_STRING, _AZURE_URL])
        ],
        "aliyunoss": [["OSS_BUCKET"], ["OSS_ENDPOINT"], ["OSS_REGION"]],
    }
    for choices in needs.get(backend, ()):
        if given.isdisjoint(choices):
            yield Problem("env", f"needs {' or '.join(choices)} for the backend {backend.upper()}")
