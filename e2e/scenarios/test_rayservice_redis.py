"""A service in the oldest form that is accepted, with one fixed namespace in Redis."""

import pytest

from e2e.namespace import wait_until
from e2e.scenarios.manifests import cluster_spec
from e2e.scenarios.serving.service import ACTIVE, Service
from e2e.scenarios.storage import start_redis, storage_namespaces


def legacy_service():
    cluster = cluster_spec(workers=1, enableInTreeAutoscaling=True)
    cluster["workerGroupSpecs"][0] |= {"minReplicas": 1}
    head, worker = (
        group["template"]["spec"]["containers"][0]
        for group in (cluster["headGroupSpec"], cluster["workerGroupSpecs"][0])
    )
    head["env"] = [{"name": "RAY_REDIS_ADDRESS", "value": "redis://redis:6379"}]
    worker["lifecycle"] = {"preStop": {"exec": {"command": ["/bin/sh", "-c", "ray stop"]}}}
    small = {"numReplicas": 1, "rayActorOptions": {"numCpus": 0.1}}
    annotations = {"ray.io/ft-enabled": "true", "ray.io/external-storage-namespace": "models"}
    return {
        "apiVersion": "ray.io/v1alpha1",
        "kind": "RayService",
        "metadata": {"name": "models", "annotations": annotations},
        "spec": {
            "serviceUnhealthySecondThreshold": 900,
            "rayClusterDeletionDelaySeconds": 1,
            "serveConfig": {
                "importPath": "models:driver",
                "runtimeEnv": 'env_vars:\n  START_DELAY_SECONDS: "20"\n',
                "deployments": [
                    {"name": "first", **small},
                    {"name": "second", "userConfig": "threshold: 3", **small},
                ],
            },
            "rayClusterConfig": cluster,
        },
    }


def assert_it_upgrades(service):
    service.condition("Ready", timeout=300)
    old = service.cluster(ACTIVE)
    assert service.ask() == {"cluster": old, "version": "", "threshold": 3}
    assert storage_namespaces(service.namespace) == {"models"}

    with service.under_load() as load:
        service.patch(rayClusterConfig={"rayVersion": "2.61.1"})
        new = service.cluster(ACTIVE, other_than=old)
        load.reaches(cluster=new)
        assert service.only_cluster() == new
    wait_until(
        "only the old state is erased", lambda: storage_namespaces(service.namespace) == {f"models-{new}"}
    )
    print(load.summary("new"))


@pytest.mark.slow
def test_an_upgrade_with_a_fixed_namespace_and_a_slow_model_drops_no_request_and_no_state(namespace):
    start_redis(namespace)
    assert_it_upgrades(Service.create(namespace, legacy_service()))
