import base64
from dataclasses import replace

import pytest

from raycontroller.manifests.auth import token_secret
from raycontroller.manifests.pods import head_pod
from tests.specs import env, head_group, worker_group
from tests.unit.manifests.built import cluster, head, mounts, ray, secret_key, variables, worker

MODE, TOKEN, PATH = "RAY_AUTH_MODE", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"
GENERATED = secret_key("demo")


def ray_containers(**fields):
    """Every container that talks to the GCS: the head's, the autoscaler and a worker's."""
    fields["enableInTreeAutoscaling"] = True
    return [*head(**fields)["spec"]["containers"], ray(worker(**fields))]


def auth(container):
    return {name: value for name, value in variables(container).items() if "AUTH" in name}


def on_head(**values):
    return {"head": head_group(container={"env": env(**values)})}


@pytest.mark.parametrize(
    ("fields", "expected", "generates"),
    [
        ({}, {TOKEN: GENERATED}, True),
        ({"rayVersion": "2.46.0"}, {TOKEN: GENERATED}, True),
        ({"authOptions": {"mode": "token"}}, {MODE: "token", TOKEN: GENERATED}, True),
        ({"authOptions": {"mode": "disabled"}}, {MODE: "disabled"}, False),
        ({"authOptions": {"secretName": "mine"}}, {TOKEN: secret_key("mine")}, False),
        (
            {"authOptions": {"mode": "token", "enableK8sTokenAuth": True}},
            {MODE: "token", "RAY_ENABLE_K8S_TOKEN_AUTH": "true"},
            False,
        ),
        (on_head(RAY_AUTH_TOKEN="mine"), {TOKEN: "mine"}, False),
        (on_head(RAY_AUTH_TOKEN_PATH="/in/the/image"), {PATH: "/in/the/image"}, False),
        (on_head(RAY_AUTH_MODE="disabled") | {"authOptions": {"mode": "token"}}, {MODE: "disabled"}, False),
        (
            on_head(RAY_AUTH_MODE="token") | {"authOptions": {"mode": "disabled"}},
            {MODE: "token", TOKEN: GENERATED},
            True,
        ),
        ({"settings": {"default_container_envs": env(RAY_AUTH_MODE="disabled")}}, {MODE: "disabled"}, False),
        ({"settings": {"default_container_envs": env(RAY_AUTH_TOKEN="fleet")}}, {TOKEN: "fleet"}, False),
    ],
)
def test_all_containers_agree_with_the_head(fields, expected, generates):
    assert [auth(container) for container in ray_containers(**fields)] == [expected] * 3
    assert (token_secret(cluster(**fields)) is not None) == generates


@pytest.mark.parametrize("name", [TOKEN, PATH])
def test_a_workers_own_token_wins(name):
    assert auth(ray(worker(worker_group(container={"env": env(**{name: "mine"})})))) == {name: "mine"}


def test_the_volume_with_the_heads_token_file_follows_it():
    volume = {"name": "token", "secret": {"secretName": "mine"}}
    container = {
        "env": env(RAY_AUTH_TOKEN_PATH="/etc/ray/token"),
        "volumeMounts": [{"name": "other", "mountPath": "/etc"}, {"name": "token", "mountPath": "/etc/ray"}],
    }
    group = head_group(container=container, pod={"volumes": [{"name": "other"}, volume]})
    assert [mounts(container)["/etc/ray"] for container in ray_containers(head=group)] == ["token"] * 3
    assert [found["name"] for found in worker(head=group)["spec"]["volumes"]] == ["token", "shared-mem"]


def test_kubernetes_tokens_are_mounted_where_ray_looks():
    containers = ray_containers(authOptions={"mode": "token", "enableK8sTokenAuth": True})
    assert [mounts(found)["/var/run/secrets/ray.io/serviceaccount"] for found in containers] == [
        "ray-token"
    ] * 3


@pytest.mark.parametrize(
    ("value", "options", "has_token"),
    [("true", {}, False), ("1", {}, False), ("false", {}, True), ("true", {"mode": "token"}, True)],
)
def test_no_token_hides_the_service_accounts_that_a_template_uses(value, options, has_token):
    fields = on_head(RAY_AUTH_MODE="token", RAY_ENABLE_K8S_TOKEN_AUTH=value) | {"authOptions": options}
    assert [TOKEN in auth(container) for container in ray_containers(**fields)] == [has_token] * 3
    assert (token_secret(cluster(**fields)) is not None) == has_token


SOURCES = [
    {"secretRef": {"name": "mine"}},
    {"configMapRef": {"name": "prefixed"}, "prefix": "RAY_"},
    {"secretRef": {"name": "unrelated"}, "prefix": "AWS_"},
]


def test_a_token_in_the_heads_env_from_comes_after_the_generated_one():
    for container in ray_containers(head=head_group(container={"envFrom": SOURCES})):
        assert [entry["valueFrom"] for entry in container["env"] if entry["name"] == TOKEN] == [
            GENERATED,
            {"secretKeyRef": {"name": "mine", "key": TOKEN, "optional": True}},
            {"configMapKeyRef": {"name": "prefixed", "key": "AUTH_TOKEN", "optional": True}},
        ]


def test_env_from_does_not_count_when_the_spec_asks_for_a_token():
    pod = head(head=head_group(container={"envFrom": SOURCES}), authOptions={"mode": "token"})
    assert auth(ray(pod)) == {MODE: "token", TOKEN: GENERATED}


def test_each_generated_token_is_32_new_random_bytes():
    first, second = (base64.b64decode(token_secret(cluster())["data"]["auth_token"]) for _ in range(2))
    assert len(base64.b64decode(first, validate=True)) == 32
    assert first != second


def test_the_generated_secret_can_take_another_name():
    renamed = replace(cluster(), generated_secret="demo-token")
    assert token_secret(renamed)["metadata"]["name"] == "demo-token"
    assert auth(ray(head_pod(renamed))) == {TOKEN: secret_key("demo-token")}
