"""Everything that follows from a RayService's spec alone. It is worked out once for each edit."""

from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Self

from raycontroller.api import labels
from raycontroller.api.validation import InvalidSpec, parse_service, serve_config_of
from raycontroller.api.validation.service import initializing_timeout
from raycontroller.api.validation.service_config import BAD_SERVE_CONFIG
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.hashes import digest
from raycontroller.manifests.rayservice.clusters import pods_hash, stamps
from raycontroller.manifests.rayservice.service import Service
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.rayservice.ledger import MAX_CONFIG_BYTES, Delivery, fits_a_ledger
from raycontroller.settings import Settings


@dataclass(frozen=True)
class Blueprint:
    service: Service
    cluster_config: Manifest
    """As it is stored, with the fields that we do not know."""
    _hashes: dict[int, str] = field(default_factory=dict, repr=False)
    """Of the Pods, by the number of worker groups that count."""

    @classmethod
    def of(cls, resource: RayObject, settings: Settings) -> Self:
        """Raises InvalidSpec."""
        spec = parse_service(resource.manifest, settings.gates)
        return cls(Service(resource.meta, spec, settings), resource.spec["rayClusterConfig"])

    @cached_property
    def stamps(self) -> dict[str, str]:
        return stamps(self.service, self.cluster_config)

    @property
    def edition(self) -> str:
        """Changes with every edit that could mend an upgrade."""
        return f"{self.service.meta.generation}/{self.stamps[labels.PODS_HASH]}"

    @cached_property
    def initializing_timeout(self) -> timedelta | None:
        return initializing_timeout(self.service.meta.annotations)

    @cached_property
    def serve_config(self) -> Delivery | InvalidSpec:
        spec = self.service.spec
        try:
            config = serve_config_of(spec)
        except InvalidSpec as invalid:
            return invalid.with_traceback(None)
        if not fits_a_ledger(config):
            name = "serveConfig" if spec.serve_config else "serveConfigV2"
            message = f"takes more than {MAX_CONFIG_BYTES // 1024} KiB when compressed; keep data out of it"
            return InvalidSpec(f"spec.{name}", message, BAD_SERVE_CONFIG)
        if self.service.incremental:
            config.pop("target_capacity", None)
        # The text counts too, so that editing a comment is a way to try a failed config again.
        return Delivery(source=digest([spec.serve_config_v2, config]), config=config)

    def fits(self, cluster: RayObject) -> bool:
        """Whether the cluster's Pods are those of the spec, which may have gained worker groups since."""
        annotations, groups = cluster.meta.annotations, self.service.template.spec.worker_group_specs
        written = annotations.get(labels.WORKER_GROUPS, "")
        # The annotation may hold any text, and what is no possible count means all groups.
        counts = {str(count): count for count in range(len(groups) + 1)}
        count = counts.get(written, len(groups))
        if count not in self._hashes:
            self._hashes[count] = pods_hash(self.service.template, count)
        return self._hashes[count] == annotations.get(labels.PODS_HASH)

    @property
    def held_stamp(self) -> str:
        """In place of the in-place hash, on a cluster that lacks edits which KubeRay had ignored."""
        return f"held/{self.service.meta.generation}/{self.stamps[labels.IN_PLACE_HASH]}"

    def holds_edits(self, cluster: RayObject) -> bool:
        return cluster.meta.annotations.get(labels.IN_PLACE_HASH) == self.held_stamp

    def edits_in_place(self, cluster: RayObject) -> bool:
        applied = cluster.meta.annotations.get(labels.IN_PLACE_HASH)
        return self.fits(cluster) and applied not in (self.stamps[labels.IN_PLACE_HASH], self.held_stamp)
