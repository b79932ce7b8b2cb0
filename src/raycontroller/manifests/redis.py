"""How the head, and the Job that cleans up after it, reach Redis."""

import re

from raycontroller.api.raycluster import RedisCredential
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.cluster import REDIS_ADDRESS, STORAGE_NAMESPACE, Cluster
from raycontroller.manifests.containers import variable

_PASSWORD = "REDIS_PASSWORD"
_PARAMS = {"REDIS_USERNAME": "redis-username", _PASSWORD: "redis-password"}


def redis_variables(cluster: Cluster) -> list[Manifest]:
    if not cluster.uses_redis:
        return []
    env = [variable(STORAGE_NAMESPACE, cluster.storage_namespace)] if cluster.storage_namespace else []
    options = cluster.spec.gcs_fault_tolerance_options
    if options and options.redis_address:
        env.append(variable(REDIS_ADDRESS, options.redis_address))
    for name, given in _credentials(cluster).items():
        env.append(
            {"name": name, "valueFrom": given.value_from} if given.value_from else variable(name, given.value)
        )
    if password := cluster.head.params.get(_PARAMS[_PASSWORD]):
        env.append(variable(_PASSWORD, _as_env_value(password)))
    return env


def redis_params(cluster: Cluster) -> dict[str, str]:
    return {_PARAMS[name]: f'"${name}"' for name in _credentials(cluster)}


def _credentials(cluster: Cluster) -> dict[str, RedisCredential]:
    options = cluster.spec.gcs_fault_tolerance_options
    given = (options.redis_username, options.redis_password) if options else (None, None)
    return {name: credential for name, credential in zip(_PARAMS, given, strict=True) if credential}


def _as_env_value(word: str) -> str:
    """A param's shell word, in the syntax that the kubelet expands."""
    if quoted := re.fullmatch(r"'([^']*)'", word):
        return quoted[1]
    return re.sub(r"\$\{?([A-Za-z_]\w*)\}?", r"$(\1)", word.strip('"'))
