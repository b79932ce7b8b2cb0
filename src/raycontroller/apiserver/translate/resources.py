"""Clusters and jobs, and what they share with services."""

from collections.abc import Mapping
from datetime import UTC, datetime

from raycontroller.api import labels
from raycontroller.api.rayjob import SUBMITTER_CONTAINER
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS
from raycontroller.apiserver.translate.cluster_spec import cluster_spec, cluster_spec_reply
from raycontroller.apiserver.translate.environment import variables
from raycontroller.apiserver.translate.fields import sparse
from raycontroller.apiserver.translate.groups import Shared
from raycontroller.apiserver.translate.overlay import overlay
from raycontroller.apiserver.wire.resources import Cluster, Environment, Job, JobSubmitter, RayResource
from raycontroller.apiserver.wire.templates import ComputeTemplate
from raycontroller.kube.objects import Manifest, format_time
from raycontroller.kube.resources import Resource
from raycontroller.kube.selectors import Selector

MANAGED = Selector(labels.APP_MANAGED_BY, ("kuberay-apiserver",))

_SAME_IN_A_JOB = (
    "entrypoint",
    "jobId",
    "metadata",
    "clusterSelector",
    "shutdownAfterJobFinishes",
    "ttlSecondsAfterFinished",
    "activeDeadlineSeconds",
    "entrypointNumCpus",
    "entrypointNumGpus",
    "entrypointResources",
)
_JOB_STATUS = (
    "jobId",
    "jobStatus",
    "jobDeploymentStatus",
    "message",
    "startTime",
    "endTime",
    "rayClusterName",
)
_SUBMITTER_SIZE = {"cpu": "1", "memory": "1Gi"}


def stamp(annotation: str) -> dict[str, str]:
    return {annotation: format_time(datetime.now(UTC))}


def manifest(
    resource: Resource,
    given: RayResource,
    spec: Manifest,
    more_labels: Mapping[str, str],
    annotations: Mapping[str, str],
) -> Manifest:
    own = {labels.APP_NAME: "kuberay", MANAGED.label: MANAGED.values[0], labels.USER: given.user}
    metadata = {
        "name": given.name,
        "namespace": given.namespace,
        "labels": {**own, **more_labels},
        "annotations": dict(annotations),
    }
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec}


def common_reply(stored: Manifest, cluster: Manifest | None) -> Manifest:
    metadata = stored["metadata"]
    return {
        "name": metadata["name"],
        "namespace": metadata["namespace"],
        "user": metadata["labels"].get(labels.USER),
        "version": cluster and cluster.get("rayVersion"),
        "clusterSpec": cluster and cluster_spec_reply(cluster),
        "createdAt": metadata["creationTimestamp"],
    }


def ray_cluster(given: Cluster, templates: Mapping[str, ComputeTemplate]) -> Manifest:
    serves = given.annotations.get(labels.ENABLE_SERVE_SERVICE) == "true"
    spec = cluster_spec(
        given.cluster_spec, Shared(given.version, templates, variables(given.envs, "envs"), serves)
    )
    more_labels = {
        labels.CLUSTER_NAME: given.name,
        labels.VERSION: given.version,
        labels.ENVIRONMENT: given.environment.name,
    }
    annotations = given.annotations | stamp(labels.CREATED_AT)
    return manifest(RAY_CLUSTERS, given, overlay({}, spec), more_labels, annotations)


def cluster_reply(stored: Manifest) -> Manifest:
    metadata, status = stored["metadata"], stored.get("status", {})
    annotations = metadata.get("annotations", {})
    return sparse(
        {
            **common_reply(stored, stored.get("spec")),
            "environment": Environment.__members__.get(metadata["labels"].get(labels.ENVIRONMENT)),
            "annotations": {key: value for key, value in annotations.items() if key != labels.CREATED_AT},
            "deletedAt": metadata.get("deletionTimestamp"),
            "clusterState": status.get("state"),
            "serviceEndpoint": status.get("endpoints"),
        }
    )


def ray_job(given: Job, templates: Mapping[str, ComputeTemplate]) -> Manifest:
    same = given.model_dump(exclude={"cluster_spec"})
    shared = Shared(given.version, templates, {}, serves=False)
    spec = {
        **{key: same[key] for key in _SAME_IN_A_JOB},
        "runtimeEnvYAML": given.runtime_env,
        "rayClusterSpec": given.cluster_spec and overlay({}, cluster_spec(given.cluster_spec, shared)),
        "submitterPodTemplate": given.job_submitter and _submitter(given.job_submitter),
    }
    return manifest(RAY_JOBS, given, sparse(spec), {labels.CLUSTER_NAME: given.name}, given.metadata)


def job_reply(stored: Manifest) -> Manifest:
    spec, status = stored.get("spec", {}), stored.get("status", {})
    submitters = spec.get("submitterPodTemplate", {}).get("spec", {}).get("containers")
    return sparse(
        {
            **common_reply(stored, spec.get("rayClusterSpec")),
            **{key: spec.get(key) for key in _SAME_IN_A_JOB},
            "runtimeEnv": spec.get("runtimeEnvYAML"),
            "jobSubmitter": submitters and _submitter_reply(submitters[0]),
            "deleteAt": stored["metadata"].get("deletionTimestamp"),
            **sparse({key: status.get(key) for key in _JOB_STATUS}),
        }
    )


def _submitter(given: JobSubmitter) -> Manifest:
    amounts = _SUBMITTER_SIZE | sparse({"cpu": given.cpu, "memory": given.memory})
    resources = {"requests": amounts, "limits": amounts}
    container = {"name": SUBMITTER_CONTAINER, "image": given.image, "resources": resources}
    return {"spec": {"containers": [container], "restartPolicy": "Never"}}


def _submitter_reply(container: Manifest) -> Manifest:
    limits = container.get("resources", {}).get("limits", {})
    chosen = {
        key: str(limits[key]) for key, usual in _SUBMITTER_SIZE.items() if limits.get(key, usual) != usual
    }
    return sparse({"image": container.get("image"), **chosen})
