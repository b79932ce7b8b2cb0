"""Rules for `networkPolicy` and `tlsOptions`."""

from collections.abc import Iterable, Set

from raycontroller.api.gates import Gate
from raycontroller.api.raycluster import RayClusterSpec
from raycontroller.api.raycluster.security import TLS_PATH, TLS_VARIABLES, TLS_VOLUME, TLS_WAIT_CONTAINER
from raycontroller.api.validation.errors import Problem, Problems, under
from raycontroller.api.validation.features import needs_gate
from raycontroller.api.validation.names import is_subdomain
from raycontroller.api.validation.templates import check_reserved, group_pods
from raycontroller.kube.objects import Manifest


def check_network_policy(spec: RayClusterSpec, gates: Set[Gate]) -> Problems:
    policy = spec.network_policy
    if policy is None:
        return
    yield from needs_gate("networkPolicy", Gate.RAY_CLUSTER_NETWORK_POLICY, gates)
    names = [group.group_name for group in spec.worker_group_specs]
    for index, name in enumerate(names):
        if "." in name or not is_subdomain(name):
            message = "names a NetworkPolicy; use only lower-case letters, digits and inner '-'"
            yield Problem(f"workerGroupSpecs[{index}].groupName", message)

    exceptions = {"head": policy.head, "worker": policy.worker}
    for index, own in enumerate(policy.worker_groups):
        exceptions[f"workerGroups[{index}]"] = own
        if own.group_name not in names:
            yield Problem(f"networkPolicy.workerGroups[{index}].groupName", "is not in workerGroupSpecs")
    needless = (
        f"has no effect, since mode {policy.mode} leaves that direction open; remove it, or use DenyAll"
    )
    for field, rules in exceptions.items():
        if rules and rules.ingress_rules and not policy.restricts_ingress:
            yield Problem(f"networkPolicy.{field}.ingressRules", needless)
        if rules and rules.egress_rules and not policy.restricts_egress:
            yield Problem(f"networkPolicy.{field}.egressRules", needless)


def check_tls(spec: RayClusterSpec, gates: Set[Gate]) -> Problems:
    if not spec.tls_options.enabled:
        return
    yield from needs_gate("tlsOptions.enabled", Gate.RAY_CLUSTER_MTLS, gates)
    for field, pod in group_pods(spec):
        ray = pod["containers"][0]
        yield from under(
            f"{field}.containers[0]", _check_own(ray.get("env", ()), ray.get("volumeMounts", ()))
        )
        for key, name in (("volumes", TLS_VOLUME), ("initContainers", TLS_WAIT_CONTAINER)):
            yield from check_reserved(f"{field}.{key}", pod.get(key, ()), [name], "tlsOptions")
    autoscaler = spec.autoscaler_options
    yield from under("autoscalerOptions", _check_own(autoscaler.env, autoscaler.volume_mounts))


def _check_own(env: Iterable[Manifest], mounts: Iterable[Manifest]) -> Problems:
    yield from check_reserved("env", env, TLS_VARIABLES, "tlsOptions")
    for index, mount in enumerate(mounts):
        if mount["name"] == TLS_VOLUME or mount["mountPath"].rstrip("/") == TLS_PATH:
            yield Problem(
                f"volumeMounts[{index}]", f"tlsOptions mounts {TLS_VOLUME} at {TLS_PATH}; remove yours"
            )
