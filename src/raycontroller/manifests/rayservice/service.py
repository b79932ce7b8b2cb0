"""A valid RayService, and the facts about it that several builders and decisions need."""

from dataclasses import dataclass
from functools import cached_property

from raycontroller.api.gates import Gate
from raycontroller.api.rayservice import INCREMENTAL, ClusterUpgradeOptions, RayServiceSpec
from raycontroller.api.resources import RAY_SERVICES
from raycontroller.kube.objects import Manifest, Meta
from raycontroller.kube.resources import Resource
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.metadata import owned_child
from raycontroller.settings import Settings


@dataclass(frozen=True)
class Service:
    meta: Meta
    spec: RayServiceSpec
    settings: Settings

    @property
    def name(self) -> str:
        return self.meta.name

    @cached_property
    def template(self) -> Cluster:
        """What its clusters are made from."""
        return Cluster(self.meta, self.spec.ray_cluster_config, self.settings)

    @cached_property
    def strategy(self) -> str:
        chosen = self.spec.upgrade_strategy.type
        if chosen == INCREMENTAL and Gate.RAY_SERVICE_INCREMENTAL_UPGRADE not in self.settings.gates:
            return "None"
        return chosen or ("NewCluster" if self.settings.enable_zero_downtime else "None")

    @property
    def upgrades(self) -> bool:
        return self.strategy != "None"

    @property
    def incremental(self) -> ClusterUpgradeOptions | None:
        return self.spec.upgrade_strategy.cluster_upgrade_options if self.strategy == INCREMENTAL else None

    @property
    def promotes_manually(self) -> bool:
        return self.spec.upgrade_strategy.promotion == "Manual"

    def child(self, resource: Resource, metadata: Manifest, spec: Manifest) -> Manifest:
        return owned_child(RAY_SERVICES, self.meta, resource, metadata, spec=spec)
