"""Rules for what a feature needs from the operator and from Ray."""

from collections.abc import Set

from raycontroller.api.gates import Gate
from raycontroller.api.raycluster import RayClusterSpec
from raycontroller.api.validation.errors import Problem, Problems


def needs_gate(field: str, gate: Gate, gates: Set[Gate]) -> Problems:
    if gate not in gates:
        yield Problem(field, f"needs a feature gate; start the operator with --feature-gates={gate}=true")


def needs_ray(field: str, spec: RayClusterSpec, major: int, minor: int) -> Problems:
    if not spec.ray_at_least(major, minor):
        yield Problem(
            field, f"needs Ray {major}.{minor}.0 or later; run such a version and set rayVersion to it"
        )


def check_supported(spec: RayClusterSpec) -> Problems:
    """To ignore these would leave a cluster less protected, or less recorded, than its owner thinks."""
    requested = {
        "networkPolicy": spec.network_policy,
        "tlsOptions.enabled": spec.tls_options.enabled,
        "historyServerOptions": spec.history_server_options,
    }
    for field, value in requested.items():
        if value:
            yield Problem(
                field, "is not supported by this operator yet; remove it to run the cluster without it"
            )


def check_auth(spec: RayClusterSpec) -> Problems:
    auth = spec.auth_options
    if auth.mode == "token":
        yield from needs_ray("authOptions.mode", spec, 2, 52)
    if auth.enable_k8s_token_auth:
        field = "authOptions.enableK8sTokenAuth"
        if auth.mode != "token":
            yield Problem(field, "works only with token authentication; set authOptions.mode to token")
        yield from needs_ray(field, spec, 2, 55)
        if auth.secret_name:
            yield Problem("authOptions.secretName", "is not used with enableK8sTokenAuth; remove one of them")
