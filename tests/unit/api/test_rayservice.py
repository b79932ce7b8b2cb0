from datetime import timedelta

import pytest

from raycontroller.api import labels
from raycontroller.api.gates import DEFAULT_GATES
from raycontroller.api.validation import InvalidSpec, parse_service, serve_config_of
from raycontroller.api.validation.service import initializing_timeout
from tests.service_specs import INCREMENTAL, incremental, ray_service
from tests.specs import head_group, worker_group

OPTIONS = "spec.upgradeStrategy.clusterUpgradeOptions"
CLUSTER = "spec.rayClusterConfig"
NO_SERVE_PORT = {"head": head_group(container={"ports": [{"name": "dashboard", "containerPort": 8265}]})}


def parse(**fields):
    return parse_service(ray_service(**fields), DEFAULT_GATES)


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"name": "a" * 48}, "metadata.name"),
        ({"name": "1st"}, "metadata.name"),
        (
            {"annotations": {labels.INITIALIZING_TIMEOUT: "soon"}},
            f"metadata.annotations[{labels.INITIALIZING_TIMEOUT}]",
        ),
        ({"rayClusterConfig": {}}, f"{CLUSTER}.headGroupSpec"),
        (
            {"cluster": {"workers": [worker_group(minReplicas=-1)]}},
            f"{CLUSTER}.workerGroupSpecs[0].minReplicas",
        ),
        (
            {
                "annotations": {labels.FT_ENABLED: "true"},
                "cluster": {"gcsFaultToleranceOptions": {"redisAddress": "r"}},
            },
            f"{CLUSTER}.gcsFaultToleranceOptions",
        ),
        (
            {"cluster": {"head": head_group(headService={"metadata": {"name": "mine"}})}},
            f"{CLUSTER}.headGroupSpec.headService.metadata.name",
        ),
        (
            {"cluster": {"authOptions": {"mode": "token", "enableK8sTokenAuth": True}}},
            f"{CLUSTER}.authOptions.enableK8sTokenAuth",
        ),
        ({"cluster": NO_SERVE_PORT}, f"{CLUSTER}.headGroupSpec.template.spec.containers[0].ports"),
        ({"serveService": {"spec": {"ports": [{"name": "serve"}]}}}, "spec.serveService.spec.ports[0].port"),
        ({"serveService": {"metadata": {"name": "demo-head-svc"}}}, "spec.serveService.metadata.name"),
        ({"serveService": {"metadata": {"name": "demo-preview-svc"}}}, "spec.serveService.metadata.name"),
        ({"serveConfig": {"importPath": "models:app"}}, "spec.serveConfig"),
        ({"rayClusterDeletionDelaySeconds": -1}, "spec.rayClusterDeletionDelaySeconds"),
        ({"progressDeadlineSeconds": 0}, "spec.progressDeadlineSeconds"),
        ({"upgradeStrategy": {"type": "Recreate"}}, "spec.upgradeStrategy.type"),
        ({"upgradeStrategy": {"type": INCREMENTAL}}, OPTIONS),
        (
            {"upgradeStrategy": incremental(), "cluster": {"enableInTreeAutoscaling": False}},
            f"{CLUSTER}.enableInTreeAutoscaling",
        ),
        ({"upgradeStrategy": incremental(surge=101)}, f"{OPTIONS}.maxSurgePercent"),
        ({"upgradeStrategy": incremental(surge=20, step=21)}, f"{OPTIONS}.stepSizePercent"),
        ({"upgradeStrategy": incremental(intervalSeconds=0)}, f"{OPTIONS}.intervalSeconds"),
        ({"upgradeStrategy": incremental(gatewayClassName="")}, f"{OPTIONS}.gatewayClassName"),
        ({"upgradeStrategy": incremental(holdAtPercent=10)}, f"{OPTIONS}.holdAtPercent"),
    ],
)
def test_a_fault_names_its_field(fields, field):
    with pytest.raises(InvalidSpec) as raised:
        parse(**fields)
    reason = "InvalidRayServiceMetadata" if field.startswith("metadata") else "InvalidRayServiceSpec"
    assert (raised.value.field, raised.value.reason) == (field, reason)


def test_a_template_can_supply_the_serve_port():
    assert parse(name="a" * 47, cluster=NO_SERVE_PORT, serveService={"spec": {"ports": [{"port": 80}]}})


def test_bad_yaml_is_a_fault_of_the_serve_config_alone():
    spec = parse(serveConfigV2="applications: [")
    with pytest.raises(InvalidSpec, match=r"^spec.serveConfigV2: line \d"):
        serve_config_of(spec)


@pytest.mark.parametrize(
    ("text", "seconds"), [("600", 600), ("90s", 90), ("1h30m", 5400), ("1.5m", 90), ("500ms", 0.5)]
)
def test_the_initializing_timeout_is_a_duration_or_seconds(text, seconds):
    assert initializing_timeout({labels.INITIALIZING_TIMEOUT: text}) == timedelta(seconds=seconds)


@pytest.mark.parametrize("text", ["0", "0s", "-5", "5 m", "1d", "5mm", "٣"])
def test_the_initializing_timeout_is_nothing_else(text):
    with pytest.raises(InvalidSpec):
        initializing_timeout({labels.INITIALIZING_TIMEOUT: text})


def translated(*deployments, **fields):
    config = {"importPath": "models:driver", "deployments": list(deployments), **fields}
    return serve_config_of(parse(serveConfigV2="", serveConfig=config))


def test_the_structured_config_becomes_one_application_under_ray_s_names():
    actor = {
        "runtimeEnv": "pip: [a]",
        "numCpus": 0,
        "numGpus": 0.5,
        "memory": 2**33,
        "objectStoreMemory": 1,
        "resources": '{"disk": 1}',
        "acceleratorType": "A10G",
    }
    first = {
        "name": "first",
        "numReplicas": 2,
        "routePrefix": "/models",
        "maxConcurrentQueries": 7,
        "userConfig": "threshold: 3",
        "gracefulShutdownWaitLoopS": 1,
        "gracefulShutdownTimeoutS": 2,
        "healthCheckPeriodS": 3,
        "healthCheckTimeoutS": 4,
        "rayActorOptions": actor,
    }
    second = {"name": "second", "autoscalingConfig": "max_replicas: 4"}
    deployments = [
        {
            "name": "first",
            "num_replicas": 2,
            "max_ongoing_requests": 7,
            "user_config": {"threshold": 3},
            "graceful_shutdown_wait_loop_s": 1,
            "graceful_shutdown_timeout_s": 2,
            "health_check_period_s": 3,
            "health_check_timeout_s": 4,
            "ray_actor_options": {
                "runtime_env": {"pip": ["a"]},
                "num_cpus": 0,
                "num_gpus": 0.5,
                "memory": 2**33,
                "resources": {"disk": 1},
                "accelerator_type": "A10G",
            },
        },
        {"name": "second", "autoscaling_config": {"max_replicas": 4}},
    ]
    application = {
        "name": "default",
        "import_path": "models:driver",
        "runtime_env": {"env_vars": {"A": "1"}},
        "route_prefix": "/models",
        "deployments": deployments,
    }
    assert translated(first, second, runtimeEnv='env_vars: {A: "1"}', port=9000) == {
        "applications": [application],
        "http_options": {"port": 9000},
    }


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"userConfig": "- a list"}, "userConfig"),
        ({"rayActorOptions": {"resources": "{"}}, "rayActorOptions.resources"),
        ({"numReplicas": 1, "autoscalingConfig": "max_replicas: 2"}, "numReplicas"),
        ({"routePrefix": "/other"}, "routePrefix"),
    ],
)
def test_a_fault_in_the_structured_config_names_its_field(fields, field):
    with pytest.raises(InvalidSpec) as raised:
        translated({"name": "first", "routePrefix": "/"}, {"name": "second", **fields})
    assert raised.value.field == f"spec.serveConfig.deployments[1].{field}"
