import json
import shlex

import pytest

from tests.specs import head_group, worker_group
from tests.unit.manifests.built import FQDN, head, ray, variables, worker


def command(pod):
    return variables(ray(pod))["KUBERAY_GEN_RAY_START_CMD"]


def flags(**group):
    words = shlex.split(command(worker(worker_group(**group))))
    return dict(word.removeprefix("--").partition("=")[::2] for word in words[2:])


def limits(**amounts):
    return {"resources": {"limits": amounts}}


def test_the_default_command_lines():
    ports = "--dashboard-agent-listen-port=52365"
    assert command(worker()) == f"ray start --address={FQDN}:6379 --block {ports} --metrics-export-port=8080"
    assert command(head(enableInTreeAutoscaling=True)) == (
        f"ray start --head --block {ports} --dashboard-host=0.0.0.0 --metrics-export-port=8080 --no-monitor"
    )


@pytest.mark.parametrize(
    ("params", "text"),
    [
        ({"a": "TRUE", "aa": "False"}, "--head --a --block"),
        ({"block": "false"}, "--head --block"),
        ({"include-dashboard": "false"}, "--include-dashboard=false"),
        ({"a": "$(hostname -i)"}, "--a=$(hostname -i) --block"),
        ({"a": "1\n"}, "--a=1 --block"),
    ],
)
def test_params_become_flags(params, text):
    assert text in command(head(head=head_group(rayStartParams=params)))


@pytest.mark.parametrize("build", [head, worker])
def test_params_from_block_scalars_give_the_same_pods(build):
    def pod_spec(end):
        params = {"port": "7000", "include-dashboard": "false", "redis-password": "secret"}
        group = head_group(rayStartParams={name: value + end for name, value in params.items()})
        group["template"]["spec"]["containers"][0]["env"] = [{"name": "RAY_REDIS_ADDRESS", "value": "redis"}]
        return build(head=group, annotations={"ray.io/ft-enabled": "true"}, rayVersion="2.46.0")["spec"]

    assert pod_spec("\n") == pod_spec("")


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ({"container": limits(cpu="1500m", memory="1Gi")}, {"num-cpus": "2", "memory": "1073741824"}),
        ({"container": {"resources": {"requests": {"cpu": 3, "memory": "1Gi"}}}}, {"num-cpus": "3"}),
        ({"container": limits(cpu=4), "rayStartParams": {"num-cpus": "0"}}, {"num-cpus": "0"}),
        ({"container": limits(**{"amd.com/gpu": 0, "nvidia.com/mig-2g.10gb": 2})}, {"num-gpus": "2"}),
        (
            {"container": limits(cpu=4), "resources": {"CPU": "1", "GPU": "2"}},
            {"num-cpus": "1", "num-gpus": "2"},
        ),
        ({"resources": {"b": "2.0", "a": "500m"}}, {"resources": '{"a":0.5,"b":2}'}),
    ],
)
def test_resources_come_from_the_group_then_the_params_then_the_container(group, expected):
    found = flags(**group)
    assert {
        key: found[key] for key in ("num-cpus", "num-gpus", "memory", "resources") if key in found
    } == expected


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("", {"TPU": 4}),
        ("""'{"a": 1}'""", {"TPU": 4, "a": 1}),
        (r'"{\"a\": 1}"', {"TPU": 4, "a": 1}),
        ("""'{"TPU": 1}'""", {"TPU": 1}),
        (r'"{\"$NODE\": 1}"', {"$NODE": 1}),
    ],
)
def test_an_accelerator_joins_the_custom_resources(written, expected):
    container = limits(**{"google.com/tpu": 4, "nvidia.com/gpu": 1})
    found = flags(container=container, rayStartParams={"resources": written})
    assert (json.loads(found["resources"]), found["num-gpus"]) == (expected, "1")


def test_a_resource_name_stays_text_for_the_kubelet_and_the_shell():
    name = 'it\'s $(RAY_IP) $HOME `id`; "é"\n'
    word = flags(resources={name: "1"})["resources"]
    assert json.loads(word) == {name: 1}
    assert "$" not in word


def test_group_labels_reach_ray():
    assert flags(labels={"z": "1", "example.com/a": "b"})["labels"] == "example.com/a=b,z=1"
