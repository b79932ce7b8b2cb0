"""Validation of a RayJob, and of a job spec inside something else."""

import math
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from itertools import chain

import orjson
from pydantic import TypeAdapter, ValidationError

from raycontroller.api import labels
from raycontroller.api.embedded_yaml import InvalidYAML
from raycontroller.api.gates import Gate
from raycontroller.api.model import MAX_INT32
from raycontroller.api.rayjob import SUBMITTER_CONTAINER, RayJobSpec
from raycontroller.api.resources import RAY_JOBS
from raycontroller.api.validation.cluster import parse_cluster_spec
from raycontroller.api.validation.errors import (
    Problem,
    Problems,
    reject,
    rejecting_types,
    type_problem,
    under,
)
from raycontroller.api.validation.groups import check_resources
from raycontroller.api.validation.job_deletion import check_deletion
from raycontroller.api.validation.names import check_name, is_subdomain
from raycontroller.api.validation.shapes import PodTemplateShape
from raycontroller.api.validation.templates import HEAD_POD
from raycontroller.kube.objects import Manifest

# With a random suffix, it is still a valid name for a RayCluster.
MAX_NAME_LENGTH = 47
MAX_JOB_ID_BYTES = 200

_RESOURCES = TypeAdapter(dict[str, float])

# What steers an attempt that has begun. A field comes after those that its rules refer to.
_STEERING_FIELDS = (
    "submissionMode",
    "clusterSelector",
    "jobId",
    "shutdownAfterJobFinishes",
    "suspend",
    "backoffLimit",
    "disruptionBackoffLimit",
    "activeDeadlineSeconds",
    "preRunningDeadlineSeconds",
)


def parse_job(manifest: Manifest, gates: Set[Gate]) -> RayJobSpec:
    """The spec of a RayJob as the API server returns it. Raises InvalidSpec for the first fault."""
    metadata = manifest["metadata"]
    reject(check_name(metadata["name"], MAX_NAME_LENGTH), "InvalidRayJobMetadata")
    return parse_job_spec(manifest.get("spec", {}), gates, annotations=metadata.get("annotations", {}))


def parse_job_spec(
    raw: object,
    gates: Set[Gate],
    *,
    annotations: Mapping[str, str],
    field: str = "spec",
    reason: str = "InvalidRayJobSpec",
) -> RayJobSpec:
    """`raw` was found at `field`. Its RayJob has `annotations`."""
    with rejecting_types(field, reason):
        spec = RayJobSpec.model_validate(raw, by_name=False)
    if isinstance(raw, dict) and spec.ray_cluster_spec:
        parse_cluster_spec(
            raw["rayClusterSpec"],
            gates,
            annotations=annotations,
            creator=RAY_JOBS.kind,
            field=f"{field}.rayClusterSpec",
            reason=reason,
        )
    problems = chain(
        _check_steering(spec),
        _check_cluster(spec),
        _check_submitter(spec),
        _check_sidecar(spec),
        check_deletion(spec, gates),
        _check_request(spec),
    )
    reject(under(field, problems), reason)
    return spec


def salvage_job_spec(raw: Manifest) -> RayJobSpec:
    """Of an invalid spec, the sound fields among those that steer an attempt which has already begun."""
    kept: Manifest = {}
    for name in filter(raw.__contains__, _STEERING_FIELDS):
        with suppress(ValidationError):
            if not any(_check_steering(RayJobSpec.model_validate(kept | {name: raw[name]}))):
                kept[name] = raw[name]
    return RayJobSpec.model_validate(kept)


def _check_steering(spec: RayJobSpec) -> Problems:
    if spec.cluster_selector and not is_subdomain(spec.selected_cluster or ""):
        yield Problem("clusterSelector", f"needs the key {labels.CLUSTER}, with the name of a RayCluster")
    if spec.suspend and not spec.shutdown_after_job_finishes:
        yield Problem("suspend", "deletes the job's cluster; set shutdownAfterJobFinishes to allow that")
    if spec.suspend and spec.cluster_selector:
        yield Problem("suspend", "needs a cluster of the job's own; remove it, or clusterSelector")
    yield from _check_retries(spec, "backoffLimit", spec.backoff_limit)
    yield from _check_retries(spec, "disruptionBackoffLimit", spec.disruption_backoff_limit)
    deadlines = {
        "activeDeadlineSeconds": spec.active_deadline_seconds,
        "preRunningDeadlineSeconds": spec.pre_running_deadline_seconds,
    }
    for field, seconds in deadlines.items():
        if seconds is not None and not 0 < seconds <= MAX_INT32:
            yield Problem(field, f"must be from 1 to {MAX_INT32}; remove it to have no deadline")
    yield from (Problem("jobId", message) for message in check_job_id(spec.job_id))


def check_job_id(job_id: str) -> Iterator[str]:
    if "/" in job_id or job_id in (".", "..") or not job_id.isprintable():
        yield "must be usable as a file name: no '/', no control character, not '.' or '..'"
    elif set(job_id) & set("?#%{}"):
        # Ray's head puts the id into a URL of its own without quoting it, and its routes match no braces.
        yield "must not hold ?, #, % or a brace, since Ray could not stop such a job"
    elif len(job_id.encode()) > MAX_JOB_ID_BYTES:
        yield f"is too long; use at most {MAX_JOB_ID_BYTES} bytes"


def _check_retries(spec: RayJobSpec, field: str, limit: int) -> Problems:
    if limit < 0:
        yield Problem(field, "must be 0 or more")
    if limit and spec.cluster_selector:
        yield Problem(field, "a retry needs a new cluster; remove it, or clusterSelector")
    if limit and spec.submission_mode == "InteractiveMode":
        yield Problem(field, "a job that you submit yourself cannot be retried; remove it")


def _check_cluster(spec: RayJobSpec) -> Problems:
    if spec.ray_cluster_spec is None and not spec.cluster_selector:
        yield Problem("rayClusterSpec", "is required, unless clusterSelector names an existing cluster")
    if spec.ray_cluster_spec and spec.ray_cluster_spec.auth_options.enable_k8s_token_auth:
        yield Problem(
            "rayClusterSpec.authOptions.enableK8sTokenAuth",
            "would keep the operator from reading the job's status; remove it",
        )


def _check_submitter(spec: RayJobSpec) -> Problems:
    if spec.submitter_config and spec.submitter_config.backoff_limit < 0:
        yield Problem("submitterConfig.backoffLimit", "must be 0 or more")
    if spec.submitter_pod_template is None:
        return
    try:
        pod = PodTemplateShape.model_validate(spec.submitter_pod_template, by_name=False).spec
    except ValidationError as error:
        yield type_problem("submitterPodTemplate", error)
    else:
        if not pod.containers:
            yield Problem("submitterPodTemplate.spec.containers", "needs a container to submit from")
        yield from under("submitterPodTemplate.spec", check_resources(spec.submitter_pod_template["spec"]))


def _check_sidecar(spec: RayJobSpec) -> Problems:
    if spec.submission_mode != "SidecarMode":
        return
    unusable = {
        "clusterSelector": spec.cluster_selector,
        "submitterPodTemplate": spec.submitter_pod_template,
        "submitterConfig": spec.submitter_config,
    }
    for field, value in unusable.items():
        if value:
            yield Problem(field, "does not work in SidecarMode; remove it, or use K8sJobMode")
    assert spec.ray_cluster_spec
    head, field = spec.ray_cluster_spec.head_group_spec.pod_spec, f"rayClusterSpec.{HEAD_POD}"
    if head.get("restartPolicy") not in (None, "", "Never"):
        yield Problem(f"{field}.restartPolicy", "must be Never in SidecarMode, or unset")
    if any(container["name"] == SUBMITTER_CONTAINER for container in head["containers"]):
        yield Problem(f"{field}.containers", f"SidecarMode adds {SUBMITTER_CONTAINER}; rename yours")


def _check_request(spec: RayJobSpec) -> Problems:
    try:
        _ = spec.runtime_env
    except InvalidYAML as error:
        yield Problem("runtimeEnvYAML", str(error))
    amounts = {"entrypointNumCpus": spec.entrypoint_num_cpus, "entrypointNumGpus": spec.entrypoint_num_gpus}
    for field, amount in amounts.items():
        if not 0 <= amount < math.inf:
            yield Problem(field, "must be 0 or more")
    try:
        _RESOURCES.validate_python(orjson.loads(spec.entrypoint_resources or "{}"), strict=True)
    except orjson.JSONDecodeError, ValidationError:
        yield Problem("entrypointResources", 'must be a JSON object of numbers, such as {"TPU": 4}')
