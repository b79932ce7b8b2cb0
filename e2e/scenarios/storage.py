"""A Redis without a password, at redis:6379, and what clusters keep in it."""

from e2e.sandbox.images import RAY_IMAGE
from e2e.scenarios.manifests import sample


def start_redis(namespace):
    _, redis, service = sample("raycluster-fault-tolerance")
    container = {"name": "redis", "image": RAY_IMAGE, "args": ["redis-server", "--protected-mode", "no"]}
    redis["spec"]["template"]["spec"]["containers"] = [container]
    namespace.apply(redis, service)


def storage_namespaces(namespace):
    keys = namespace.kubectl("exec", "deployment/redis", "--", "redis-cli", "keys", "RAY*@*").split()
    return {key.removeprefix("RAY").partition("@")[0] for key in keys}
