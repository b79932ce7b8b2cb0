import copy

import pytest

from raycontroller import __version__
from raycontroller.manifests.pods import head_pod, worker_pod
from raycontroller.manifests.storage import redis_cleanup_job
from tests.specs import env, head_group, worker_group
from tests.unit.manifests.built import (
    FOR_A_SERVICE,
    FQDN,
    REDIS,
    cluster,
    head,
    mounts,
    ray,
    variables,
    worker,
)

AUTOSCALING = {"enableInTreeAutoscaling": True}
DRAIN = "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S"


def test_a_worker_has_the_labels_that_ray_and_kueue_select_on():
    assert worker()["metadata"]["labels"] == {
        "app.kubernetes.io/created-by": "kuberay-operator",
        "app.kubernetes.io/name": "kuberay",
        "ray.io/cluster": "demo",
        "ray.io/group": "workers",
        "ray.io/identifier": "demo-worker",
        "ray.io/is-ray-node": "yes",
        "ray.io/node-type": "worker",
    }


def test_group_labels_beat_the_template_which_beats_the_defaults():
    group = worker_group(labels={"a": "group"}, metadata={"labels": {"a": "template", "b": "template"}})
    labels = worker(group, settings={"default_pod_labels": dict.fromkeys("abc", "default")})["metadata"][
        "labels"
    ]
    assert [labels[key] for key in "abc"] == ["group", "template", "default"]


def test_a_template_cannot_move_a_pod_to_another_cluster():
    claims = {"ray.io/cluster": "other", "ray.io/node-type": "head", "ray.io/group": "other"}
    metadata = worker(worker_group(labels=claims, metadata={"labels": claims, "namespace": "other"}))[
        "metadata"
    ]
    assert [metadata["labels"][key] for key in claims] == ["demo", "worker", "workers"]
    assert metadata["namespace"] == "default"


def test_a_serving_head_starts_outside_the_serve_service():
    assert head(**FOR_A_SERVICE)["metadata"]["labels"]["ray.io/serve"] == "false"
    assert worker(**FOR_A_SERVICE)["metadata"]["labels"]["ray.io/serve"] == "true"


def test_the_head_carries_our_own_version():
    assert head()["metadata"]["annotations"]["ray.io/kuberay-version"] == f"raycontroller-{__version__}"


@pytest.mark.parametrize(
    ("pod", "expected"),
    [
        (head(), {"generateName": "demo-head-"}),
        (head(head=head_group(metadata={"name": "mine"})), {"name": "mine"}),
        (head(settings={"enable_deterministic_head_pod_name": True}), {"name": "demo-head"}),
        (worker(worker_group("GPU", metadata={"name": "mine"})), {"generateName": "demo-gpu-worker-"}),
        (worker(name="c" * 53), {"generateName": "c" * 50 + "-worker-"}),
    ],
)
def test_pod_names(pod, expected):
    assert {
        key: value for key, value in pod["metadata"].items() if key in ("name", "generateName")
    } == expected


def test_unknown_fields_and_finalizers_of_a_template_survive():
    pod = worker(worker_group(container={"novel": 1}, pod={"novel": 2}, metadata={"finalizers": ["a/b"]}))
    assert (ray(pod)["novel"], pod["spec"]["novel"], pod["metadata"]["finalizers"]) == (1, 2, ["a/b"])


def test_building_changes_neither_the_spec_nor_the_settings():
    parts = {
        "container": {"env": env(A="1"), "ports": [{"containerPort": 1}], "volumeMounts": []},
        "pod": {"initContainers": [{"name": "init", "env": env(A="1")}], "volumes": [{"name": "v"}]},
        "metadata": {"labels": {"a": "b"}, "annotations": {"a": "b"}},
    }
    built = cluster(
        head=head_group(**parts),
        workers=[worker_group(**parts)],
        gcsFaultToleranceOptions=REDIS,
        autoscalerOptions={"version": "v2", "env": env(A="1")},
        settings={"head_sidecar_containers": [{"name": "log"}], "default_container_envs": env(B="1")},
        **AUTOSCALING,
    )
    before = copy.deepcopy((built.spec, built.settings))
    head_pod(built)
    worker_pod(built, built.spec.worker_group_specs[0])
    redis_cleanup_job(built)
    assert (built.spec, built.settings) == before


def test_every_container_of_a_worker_finds_the_head_on_its_custom_port():
    group = worker_group(pod={"initContainers": [{"name": "mine"}]})
    pod = worker(group, head=head_group(rayStartParams={"port": "7000"}))
    mine, wait = pod["spec"]["initContainers"]
    assert variables(ray(pod))["RAY_ADDRESS"] == f"{FQDN}:7000"
    assert variables(mine) == {"FQ_RAY_IP": FQDN, "RAY_IP": "demo-head-svc"}
    assert f"/dev/tcp/{FQDN}./7000" in wait["args"][0]


def test_the_user_sets_defaults_but_not_a_nodes_identity():
    own = env(RAY_ADDRESS="mine", RAY_CLOUD_INSTANCE_ID="mine")
    defaults = {"default_container_envs": env(RAY_ADDRESS="fleet", RAY_PORT="fleet")}
    found = variables(ray(worker(worker_group(container={"env": own}), settings=defaults)))
    assert (found["RAY_ADDRESS"], found["RAY_PORT"]) == ("mine", "fleet")
    assert found["RAY_CLOUD_INSTANCE_ID"] == {"fieldRef": {"fieldPath": "metadata.name"}}


@pytest.mark.parametrize(
    ("pod", "seconds"),
    [
        (head(), "0"),
        (worker(), "28"),
        (worker(worker_group(pod={"terminationGracePeriodSeconds": 600})), "598"),
        (worker(worker_group(pod={"terminationGracePeriodSeconds": 0})), "0"),
        (worker(worker_group(container={"env": env(**{DRAIN: "5"})})), "5"),
    ],
)
def test_a_drain_fits_the_grace_period(pod, seconds):
    assert variables(ray(pod))[DRAIN] == seconds


def test_shared_memory_is_as_large_as_the_container():
    pod = worker(worker_group(container={"resources": {"requests": {"memory": "2Gi"}}}))
    assert mounts(ray(pod)) == {"/dev/shm": "shared-mem"}
    assert pod["spec"]["volumes"] == [
        {"name": "shared-mem", "emptyDir": {"medium": "Memory", "sizeLimit": "2Gi"}}
    ]


@pytest.mark.parametrize(
    "group",
    [
        worker_group(container={"volumeMounts": [{"name": "mine", "mountPath": "/dev/shm/"}]}),
        worker_group(rayStartParams={"plasma-directory": "/data"}),
    ],
)
def test_shared_memory_is_left_to_a_user_who_arranged_it(group):
    assert "volumes" not in worker(group)["spec"]


def test_injection_can_be_turned_off():
    pod = worker(settings={"enable_init_container_injection": False, "enable_probes_injection": False})
    assert "initContainers" not in pod["spec"]
    assert not [key for key in ray(pod) if key.endswith("Probe")]


def test_the_autoscaler_follows_the_templates_containers_and_shares_rays_logs():
    group = head_group(sidecars=[{"name": "mine"}])
    spec = head(head=group, settings={"head_sidecar_containers": [{"name": "fleet"}]}, **AUTOSCALING)["spec"]
    containers = {container["name"]: container for container in spec["containers"]}
    assert list(containers) == ["ray-head", "mine", "autoscaler", "fleet"]
    assert mounts(containers["autoscaler"])["/tmp/ray"] == mounts(containers["ray-head"])["/tmp/ray"]
    assert spec["serviceAccountName"] == "demo"


def test_the_autoscaler_is_told_the_gcs_port_only_when_it_is_custom():
    def script(**params):
        return head(head=head_group(rayStartParams=params), **AUTOSCALING)["spec"]["containers"][1]["args"][0]

    assert "--gcs-address 127.0.0.1:7000" in script(port="7000")
    assert "--gcs-address" not in script(port="6379")


def test_a_users_autoscaler_command_gets_the_bare_command_line():
    sidecar = head(autoscalerOptions={"command": ["/wrap"]}, **AUTOSCALING)["spec"]["containers"][1]
    assert sidecar["command"] == ["/wrap"]
    assert sidecar["args"] == [variables(sidecar)["KUBERAY_GEN_AUTOSCALER_START_CMD"]]


@pytest.mark.parametrize(
    ("options", "variable", "policy"),
    [({}, None, None), ({"version": "v1"}, "false", None), ({"version": "v2"}, "true", "Never")],
)
def test_the_autoscalers_version_reaches_the_pods(options, variable, policy):
    fields = {"autoscalerOptions": options, **AUTOSCALING}
    assert variables(ray(head(**fields))).get("RAY_enable_autoscaler_v2") == variable
    assert [pod["spec"].get("restartPolicy") for pod in (head(**fields), worker(**fields))] == [policy] * 2
