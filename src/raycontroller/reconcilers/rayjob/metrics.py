"""The kuberay_job_* series."""

from raycontroller.api.rayjob import FINISHED, State
from raycontroller.kube.objects import parse_time
from raycontroller.reconcilers.metrics import ResourceGauge, Sample
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.rayjob.session import released_at


def _state(job: RayObject) -> Sample:
    return {"deployment_status": job.status.get("jobDeploymentStatus", "")}, 1


def _duration(job: RayObject) -> Sample | None:
    status, state = job.status, job.status.get("jobDeploymentStatus")
    began, ended = parse_time(status.get("startTime")), parse_time(status.get("endTime"))
    if state == State.RETRYING:
        ended = released_at(status)
    if not (began and ended and state in (*FINISHED, State.RETRYING)):
        return None
    failures = status.get("failed", 0) + status.get("disrupted", 0)
    # An attempt that failed has counted itself.
    retries = max(0, failures if state == State.COMPLETE else failures - 1)
    return {"job_deployment_status": str(state), "retry_count": str(retries)}, (ended - began).total_seconds()


GAUGES = (
    ResourceGauge("kuberay_job_info", "A RayJob.", lambda job: ({}, 1)),
    ResourceGauge("kuberay_job_deployment_status", "The state that the job is in.", _state),
    ResourceGauge(
        "kuberay_job_execution_duration_seconds", "How long the attempt that ended took.", _duration
    ),
)
