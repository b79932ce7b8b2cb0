"""The resources that the workloads apply."""

from dataclasses import dataclass
from typing import Any

from raycontroller.kube.objects import Manifest
from tests import specs
from tests.service_specs import serve_config

# Ray 2.61 does not start without a token, and KubeRay makes one only when asked.
AUTH = {"authOptions": {"mode": "token"}}
_RESOURCES = {"requests": {"cpu": "1", "memory": "2Gi"}, "limits": {"cpu": "1", "memory": "2Gi"}}


@dataclass(frozen=True)
class Shape:
    namespaces: int = 1
    groups: int = 1
    """If above 1, a large cluster has this many for each 100 of its workers."""
    hosts: int = 1
    variables: int = 0
    """In each template, at about 100 bytes each."""

    def namespace(self, index: int) -> str:
        return f"bench-{index % self.namespaces}"

    def worker_groups(self, workers: int, *, most: int | None = None) -> list[Manifest]:
        """`workers` Pods in all, in as many groups as `most` workers would have."""
        count = self.groups if self.groups == 1 else self.groups * max((most or workers) // 100, 1)
        replicas, singles = divmod(workers, self.hosts)
        sizes = [(len(range(index, replicas, count)), self.hosts) for index in range(count)]
        if self.hosts > 1:
            sizes.append((singles, 1))
        return [
            specs.worker_group(
                f"group-{index}",
                container=self._container(),
                rayStartParams={},
                replicas=size,
                maxReplicas=100_000,
                numOfHosts=hosts,
            )
            for index, (size, hosts) in enumerate(sizes)
        ]

    def cluster(self, name: str, index: int, workers: int, *, most: int | None = None) -> Manifest:
        return self._resource("RayCluster", name, index, **self._cluster_spec(workers, most))

    def job(self, name: str, index: int) -> Manifest:
        fields = {"entrypoint": "python train.py", "submissionMode": "HTTPMode"}
        return self._resource("RayJob", name, index, rayClusterSpec=self._cluster_spec(0), **fields)

    def service(self, name: str, index: int) -> Manifest:
        fields = {"serveConfigV2": serve_config(), "rayClusterConfig": self._cluster_spec(0)}
        return self._resource("RayService", name, index, **fields)

    def _resource(self, kind: str, name: str, index: int, **spec: Any) -> Manifest:
        metadata = {"name": name, "namespace": self.namespace(index)}
        return {"apiVersion": "ray.io/v1", "kind": kind, "metadata": metadata, "spec": spec}

    def _cluster_spec(self, workers: int, most: int | None = None) -> Manifest:
        head = specs.head_group(container=self._container(), rayStartParams={})
        return specs.cluster_spec(head=head, workers=self.worker_groups(workers, most=most), **AUTH)

    def _container(self) -> Manifest:
        values = {f"SETTING_{index}": f"{index:064}" for index in range(self.variables)}
        return {"resources": _RESOURCES, "env": specs.env(**values)}


SHAPES = {"plain": Shape(), "odd": Shape(namespaces=100, groups=4, hosts=2, variables=30)}
