"""The kinds that get a CRD and a place in the field reference."""

from dataclasses import dataclass

from raycontroller.api.model import Model
from raycontroller.api.raycluster import RayClusterSpec, RayClusterStatus
from raycontroller.api.raycronjob import RayCronJobSpec, RayCronJobStatus
from raycontroller.api.rayjob import RayJobSpec, RayJobStatus
from raycontroller.api.rayservice import RayServiceSpec, RayServiceStatus
from raycontroller.api.resources import RAY_CLUSTERS, RAY_CRON_JOBS, RAY_JOBS, RAY_SERVICES
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import Resource


@dataclass(frozen=True, slots=True)
class Kind:
    resource: Resource
    description: str
    spec: type[Model]
    status: type[Model]
    columns: tuple[Manifest, ...]
    serves_v1alpha1: bool = True


def _column(name: str, path: str, type: str = "string", *, wide: bool = False) -> Manifest:
    return {"name": name, "jsonPath": path, "type": type} | ({"priority": 1} if wide else {})


_AGE = _column("age", ".metadata.creationTimestamp", "date")

KINDS = (
    Kind(
        RAY_CLUSTERS,
        "A Ray cluster: one head Pod and any number of worker groups.",
        RayClusterSpec,
        RayClusterStatus,
        columns=(
            _column("desired workers", ".status.desiredWorkerReplicas", "integer"),
            _column("available workers", ".status.availableWorkerReplicas", "integer"),
            _column("cpus", ".status.desiredCPU"),
            _column("memory", ".status.desiredMemory"),
            _column("gpus", ".status.desiredGPU"),
            _column("tpus", ".status.desiredTPU", wide=True),
            _column("status", ".status.state"),
            _AGE,
            _column("head pod IP", ".status.head.podIP", wide=True),
            _column("head service IP", ".status.head.serviceIP", wide=True),
        ),
    ),
    Kind(
        RAY_JOBS,
        "A Ray job, run to its end on a cluster of its own or on an existing one.",
        RayJobSpec,
        RayJobStatus,
        columns=(
            _column("job status", ".status.jobStatus"),
            _column("deployment status", ".status.jobDeploymentStatus"),
            _column("ray cluster name", ".status.rayClusterName"),
            _column("start time", ".status.startTime"),
            _column("end time", ".status.endTime"),
            _AGE,
        ),
    ),
    Kind(
        RAY_CRON_JOBS,
        "Starts a RayJob at each tick of a schedule.",
        RayCronJobSpec,
        RayCronJobStatus,
        columns=(
            _column("schedule", ".spec.schedule"),
            _column("timezone", ".spec.timeZone"),
            _column("last schedule", ".status.lastScheduleTime", "date"),
            _AGE,
            _column("suspend", ".spec.suspend", "boolean"),
        ),
        serves_v1alpha1=False,
    ),
    Kind(
        RAY_SERVICES,
        "Ray Serve applications, on a cluster that is replaced without dropping a request.",
        RayServiceSpec,
        RayServiceStatus,
        columns=(
            _column("service status", ".status.serviceStatus"),
            _column("num serve endpoints", ".status.numServeEndpoints"),
        ),
    ),
)
