"""NetworkPolicies that cut a cluster off from all but itself, DNS, its submitters and the operator."""

from collections.abc import Iterable, Iterator, Mapping
from ipaddress import ip_network
from typing import Any

from raycontroller.api import labels
from raycontroller.api.raycluster import GroupSpec, WorkerGroupSpec
from raycontroller.api.raycluster.security import NetworkPolicy, NetworkRules
from raycontroller.api.resources import RAY_JOBS
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import NETWORK_POLICIES
from raycontroller.manifests import ports
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.metadata import APP_LABELS, child, node_selector
from raycontroller.setting_types import Surroundings

_DNS_PODS = {"matchExpressions": [{"key": "k8s-app", "operator": "In", "values": ["kube-dns", "coredns"]}]}


def network_policies(cluster: Cluster) -> list[Manifest]:
    """No policy selects a submitter or the Redis cleanup Job, so those reach what they need."""
    wanted = cluster.spec.network_policy
    return [_policy(cluster, group, wanted) for group in cluster.spec.groups] if wanted else []


def _policy(cluster: Cluster, group: GroupSpec, wanted: NetworkPolicy) -> Manifest:
    if isinstance(group, WorkerGroupSpec):
        name, own_labels = f"{cluster.name}-workers-{group.group_name}", {labels.GROUP: group.group_name}
        selector = node_selector(cluster, labels.WORKER) | own_labels
        rules = wanted.rules_of(group.group_name)
    else:
        name, own_labels = f"{cluster.name}-head", {labels.GROUP: labels.HEAD_GROUP}
        selector = node_selector(cluster, labels.HEAD)
        rules = wanted.head or NetworkRules()

    spec: Manifest = {"podSelector": {"matchLabels": selector}, "policyTypes": []}
    itself = [_pods({labels.CLUSTER: cluster.name})]
    if wanted.restricts_ingress:
        spec["policyTypes"].append("Ingress")
        spec["ingress"] = [
            {"from": itself},
            *map(_as_stored, rules.ingress_rules),
            *([] if isinstance(group, WorkerGroupSpec) else [_from_submitters(cluster)]),
            *_from_operator(cluster, group),
        ]
    if wanted.restricts_egress:
        spec["policyTypes"].append("Egress")
        dns = _to_dns(cluster.settings.surroundings)
        spec["egress"] = [{"to": itself}, *map(_as_stored, rules.egress_rules), dns]
    return child(cluster, NETWORK_POLICIES, {"name": name, "labels": {**APP_LABELS, **own_labels}}, spec=spec)


def _from_submitters(cluster: Cluster) -> Manifest:
    own, peers = cluster.meta.labels, [_pods({labels.SUBMITS_TO: cluster.name})]
    # A submitter that KubeRay made has only these labels.
    job = own.get(labels.ORIGINATED_FROM_NAME)
    if job and cluster.creator == RAY_JOBS.kind and own.get(labels.SUBMISSION_MODE) == "K8sJobMode":
        peers.append(_pods({labels.ORIGINATED_FROM_NAME: job, labels.ORIGINATED_FROM_CRD: RAY_JOBS.kind}))
    return {"from": peers, "ports": _ports([cluster.dashboard_target_port])}


def _from_operator(cluster: Cluster, group: GroupSpec) -> Iterator[Manifest]:
    # For a RayService, it asks the head's proxy for its health, and every node for its requests in flight.
    called = [ports.METRICS.of(group)] if cluster.serves else []
    if not isinstance(group, WorkerGroupSpec):
        called += [cluster.dashboard_target_port, *([ports.serve_port(group)] if cluster.serves else [])]
    operator = cluster.settings.surroundings
    if called and operator.pod_labels and not cluster.settings.use_kubernetes_proxy:
        yield {"from": [_namespace(operator.namespace) | _pods(operator.pod_labels)], "ports": _ports(called)}


def _to_dns(surroundings: Surroundings) -> Manifest:
    # A cache on the node, or a cloud's resolver, is no Pod that a selector could find.
    addresses = [{"ipBlock": {"cidr": str(ip_network(address))}} for address in surroundings.nameservers]
    if surroundings.openshift:
        servers, numbers = _namespace("openshift-dns"), [53, 5353]
    else:
        servers, numbers = _namespace("kube-system") | {"podSelector": _DNS_PODS}, [53]
    return {"to": [servers, *addresses], "ports": _ports(numbers, "UDP") + _ports(numbers)}


def _pods(with_labels: Mapping[str, str]) -> Manifest:
    return {"podSelector": {"matchLabels": dict(with_labels)}}


def _namespace(name: str) -> Manifest:
    return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}


def _ports(numbers: Iterable[int], protocol: str = "TCP") -> list[Manifest]:
    return [{"protocol": protocol, "port": number} for number in sorted(set(numbers))]


def _as_stored(value: Any, field: str = "") -> Any:
    """A user's rule as the API server keeps it, since any other spelling would look like drift."""
    if isinstance(value, list):
        return [_as_stored({"protocol": "TCP", **item} if field == "ports" else item) for item in value]
    if isinstance(value, dict):
        # An empty selector has a meaning, and stays.
        kept = (key for key, item in value.items() if item != [] and (key, item) != ("matchLabels", {}))
        return {key: _as_stored(value[key], key) for key in kept}
    return value
