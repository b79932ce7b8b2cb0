"""One attempt of a valid RayJob: what its children are built from."""

from dataclasses import dataclass

from raycontroller.api.rayjob import RayJobSpec
from raycontroller.api.resources import RAY_JOBS
from raycontroller.kube.objects import Manifest, Meta
from raycontroller.kube.resources import Resource
from raycontroller.manifests.metadata import owned_child


@dataclass(frozen=True, slots=True)
class Attempt:
    meta: Meta
    spec: RayJobSpec
    job_id: str
    cluster_name: str

    def child(self, resource: Resource, metadata: Manifest, **body: object) -> Manifest:
        return owned_child(RAY_JOBS, self.meta, resource, metadata, **body)
