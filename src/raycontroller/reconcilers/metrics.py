"""The kuberay_* series. They are read off the cache at each scrape, so none outlives its resource."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import structlog
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from raycontroller.informers.store import Store
from raycontroller.reconcilers.objects import RayObject

log = structlog.get_logger(logger_name="metrics")

type Sample = tuple[Mapping[str, str], float]
"""Labels besides the resource's identity, and the value."""


@dataclass(frozen=True, slots=True)
class ResourceGauge:
    name: str
    description: str
    sample: Callable[[RayObject], Sample | None]


@dataclass(frozen=True, eq=False)
class ResourceMetrics(Collector):
    resources: Store[RayObject]
    gauges: Sequence[ResourceGauge]

    def collect(self) -> Iterable[GaugeMetricFamily]:
        return list(self._families())

    def _families(self) -> Iterator[GaugeMetricFamily]:
        for gauge in self.gauges:
            family = GaugeMetricFamily(gauge.name, gauge.description)
            for resource in self.resources:
                try:
                    if sample := gauge.sample(resource):
                        own = {name: str(value) for name, value in sample[0].items()}
                        identity = {**resource.key._asdict(), "uid": resource.meta.uid}
                        family.add_sample(gauge.name, identity | own, float(sample[1]))
                except Exception as error:  # One garbled status must not take everyone's metrics.
                    log.error("Leaving out a series", object=str(resource.key), exc_info=error)
            yield family
