"""RayService manifests for tests, in the manner of `tests.specs`."""

import json

from tests.specs import cluster_spec

INCREMENTAL = "NewClusterWithIncrementalUpgrade"


def application(import_path="models:app", name="app", **fields):
    return {"name": name, "import_path": import_path, **fields}


def autoscaled(least=1, most=10, **settings):
    """The `deployments` of an application."""
    return [
        {"name": "Model", "autoscaling_config": {"min_replicas": least, "max_replicas": most, **settings}}
    ]


def serve_config(*applications, **options):
    """JSON is YAML too."""
    return json.dumps({"applications": list(applications or [application()]), **options})


def incremental(surge=50, step=50, promotion="Automatic", **options):
    """An `upgradeStrategy`. Its cluster needs autoscaling."""
    pace = {
        "maxSurgePercent": surge,
        "stepSizePercent": step,
        "intervalSeconds": 1,
        "gatewayClassName": "any",
    }
    return {"type": INCREMENTAL, "promotion": promotion, "clusterUpgradeOptions": pace | options}


def ray_service(name="demo", *, cluster=None, labels=None, annotations=None, **spec):
    """`cluster` holds arguments of `cluster_spec`."""
    is_incremental = spec.get("upgradeStrategy", {}).get("type") == INCREMENTAL
    needed = {"enableInTreeAutoscaling": True} if is_incremental else {}
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayService",
        "metadata": {
            "name": name,
            "namespace": "default",
            "labels": labels or {},
            "annotations": annotations or {},
        },
        "spec": {
            "serveConfigV2": serve_config(),
            "rayClusterConfig": cluster_spec(**needed | (cluster or {})),
            **spec,
        },
    }
