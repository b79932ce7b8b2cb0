import pytest

from raycontroller.kube.resources import SECRETS
from raycontroller.reconcilers.tokens import Stored, token_sources
from tests.specs import env, template


def from_secret(variable, secret):
    return {"name": variable, "valueFrom": {"secretKeyRef": {"name": secret, "key": "k"}}}


FILE = {
    "env": env(RAY_AUTH_TOKEN_PATH="/etc/ray/token"),
    "volumeMounts": [{"name": "v", "mountPath": "/etc/ray"}],
}
VOLUME = {"name": "v", "secret": {"secretName": "s", "items": [{"key": "k", "path": "token"}]}}
CASES = {
    "a value hides envFrom": (
        {"env": env(RAY_AUTH_TOKEN="t"), "envFrom": [{"secretRef": {"name": "s"}}]},
        ["t"],
    ),
    "the last entry wins": (
        {"env": [from_secret("RAY_AUTH_TOKEN", "first"), from_secret("RAY_AUTH_TOKEN", "s")]},
        [Stored(SECRETS, "s", "k"), Stored(SECRETS, "first", "k")],
    ),
    "a reference is followed": (
        {"env": [from_secret("MINE", "s"), *env(RAY_AUTH_TOKEN="$(MINE)")]},
        [Stored(SECRETS, "s", "k")],
    ),
    "a prefix is not part of the key": (
        {
            "envFrom": [
                {"prefix": "RAY_", "secretRef": {"name": "s"}},
                {"prefix": "X", "secretRef": {"name": "x"}},
            ]
        },
        [Stored(SECRETS, "s", "AUTH_TOKEN")],
    ),
    "a file comes from its volume": (FILE, [Stored(SECRETS, "s", "k")]),
    "Kubernetes auth takes the cluster's Secret": (
        {"env": env(RAY_ENABLE_K8S_TOKEN_AUTH="true")},
        [Stored(SECRETS, "demo", "auth_token")],
    ),
}


@pytest.mark.parametrize(("container", "sources"), CASES.values(), ids=CASES)
def test_the_token_is_looked_for_as_the_kubelet_and_ray_do(container, sources):
    pod = template(
        "ray", container=container, pod={"volumes": [VOLUME]}, metadata={"labels": {"ray.io/cluster": "demo"}}
    )
    assert list(token_sources(pod)) == sources
