"""The resources that lifecycles apply. Another `version` is another template."""

from typing import Any

from e2e.faults.nodes import NODE
from e2e.faults.steps import NAME
from raycontroller.api import labels
from raycontroller.kube.objects import Manifest
from tests import specs
from tests.job_specs import ray_job
from tests.service_specs import application, ray_service, serve_config
from tests.unit.reconcilers.raycronjob.crons import ray_cron_job


def head(version: int = 1, **fields: Any) -> Manifest:
    return specs.head_group(**_template(version), **fields)


def group(name: str = "workers", version: int = 1, **fields: Any) -> Manifest:
    return specs.worker_group(name, **_template(version), **fields)


def cluster(*groups: Manifest, **spec: Any) -> Manifest:
    return specs.ray_cluster(**{"name": NAME, "head": head(), "workers": list(groups), **spec})


def job(*groups: Manifest, **spec: Any) -> Manifest:
    usual = {
        "submissionMode": "HTTPMode",
        "shutdownAfterJobFinishes": True,
        "rayClusterSpec": cluster(*groups)["spec"],
    }
    return ray_job(NAME, **usual | spec)


def service(*groups: Manifest, version: int = 1, app: str = "models:app", **spec: Any) -> Manifest:
    return ray_service(
        NAME,
        cluster={"head": head(version), "workers": list(groups)},
        serveConfigV2=serve_config(application(app)),
        rayClusterDeletionDelaySeconds=0,
        **spec,
    )


def cron(**spec: Any) -> Manifest:
    return ray_cron_job(NAME, job=job()["spec"], **{"schedule": "@every 1h", **spec})


def bystanders() -> list[Manifest]:
    """Somebody else's Pods that look like workers: one that a scale-down would pick, and one of no group."""
    looks = {labels.CLUSTER: NAME, labels.NODE_TYPE: labels.WORKER}
    return [
        specs.template("ray", metadata={"name": f"among-{name}", "labels": looks | {labels.GROUP: name}})
        for name in ("workers", "strangers")
    ]


def _template(version: int) -> Manifest:
    return {"pod": {"nodeName": NODE}, "container": {"env": specs.env(VERSION=str(version))}}
