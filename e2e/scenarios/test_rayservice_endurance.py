"""The figures in docs/upgrades.md. Run with -s to see them."""

import pytest

from e2e.namespace import wait_until
from e2e.sandbox.traefik import GATEWAY_CLASS, URL, traefik
from e2e.scenarios.serving.service import ACTIVE, Service, ray_service, serve_config

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]


def test_ten_upgrades_in_a_row_drop_no_request(namespace):
    manifest = ray_service(serve_config(VERSION="0"), workers=1, rayClusterDrainTimeoutSeconds=2)
    service = Service.create(namespace, manifest)
    service.condition("Ready")
    cluster = service.cluster(ACTIVE)
    with service.under_load("kept", "kept") as load:
        for revision in map(str, range(1, 11)):
            service.upgrade(revision, serveConfigV2=serve_config(VERSION=revision))
            cluster = service.cluster(ACTIVE, other_than=cluster)
            load.reaches(cluster=cluster, version=revision)
        assert service.only_cluster() == cluster
    print(f"\n{load.summary('new')}\n{load.summary('kept')}")
    assert load.failures("kept") == []


def test_an_incremental_upgrade_and_a_rollback_through_a_gateway_drop_no_request(sandbox, namespace):
    def config(version):
        return serve_config(deployment={"num_replicas": 2}, VERSION=version)

    pace = {"maxSurgePercent": 50, "stepSizePercent": 25, "intervalSeconds": 3, "holdAtPercent": 50}
    strategy = {
        "type": "NewClusterWithIncrementalUpgrade",
        "promotion": "Manual",
        "clusterUpgradeOptions": {"gatewayClassName": GATEWAY_CLASS, **pace},
    }
    manifest = ray_service(config("1"), upgradeStrategy=strategy)
    manifest["spec"]["rayClusterConfig"]["enableInTreeAutoscaling"] = True

    def decide_at_half(revision, decision):
        service.upgrade(revision, serveConfigV2=config(revision))
        service.condition("AwaitingPromotion")
        load.reaches(version="1")
        load.reaches(version=revision)
        pending = service.cluster("pendingServiceStatus")
        namespace.kubectl("annotate", "rayservice", service.name, f"ray.io/{decision}={pending}")
        service.condition("UpgradeInProgress", "False")
        return service.only_cluster()

    with traefik(sandbox):
        service = Service.create(namespace, manifest)
        wait_until("the gateway answers", lambda: sandbox.fetch(URL), timeout=240)
        first = service.cluster(ACTIVE)
        with service.under_load("kept", "kept", url=URL) as load:
            assert decide_at_half("2", "abort") == first
            assert decide_at_half("3", "promote") != first
    print(f"\n{load.summary('new')}\n{load.summary('kept')}")
    assert (load.failures("kept"), load.requests[-1]["version"]) == ([], "3")
