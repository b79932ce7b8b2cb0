"""Which Services, Gateway and route a service should have, and which Pods they should lead to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from raycontroller.api import labels
from raycontroller.api.service_names import preview_name
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.rayservice import services
from raycontroller.manifests.rayservice.gateway import gateway, http_route, route_name
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.reconcilers.rayservice.routing import selected_cluster, takes_requests
from raycontroller.reconcilers.rayservice.wishes import is_superseded


@dataclass(frozen=True, slots=True)
class TrafficPlan:
    """The default removes everything."""

    services: Sequence[Manifest] = ()
    backends: Mapping[str, Manifest] = field(default_factory=dict)
    """By cluster."""
    gateway: Manifest | None = None
    route: Manifest | None = None
    kept: Collection[str] = ()
    """Names of objects to leave as they are."""


def plan_traffic(blueprint: Blueprint, observed: Observed) -> TrafficPlan:
    service, options = blueprint.service, blueprint.service.incremental
    wanted, kept = _services(blueprint, observed)
    if options is None:
        return TrafficPlan(wanted, kept=kept)
    readable = {member.name: member.cluster for member in observed.members.values() if member.cluster}
    weights = _weights(observed)
    return TrafficPlan(
        wanted,
        backends={name: services.backend_service(cluster) for name, cluster in readable.items()},
        gateway=gateway(service, options.gateway_class_name),
        route=http_route(service, weights) if weights else None,
        kept=[*kept, route_name(service.name)],
    )


def excludes_head(blueprint: Blueprint, observed: Observed, member: Member, head: Pod) -> bool:
    """An edit that excludes the head and starts an upgrade spares the old head, perhaps the only proxy."""
    is_outgoing = member.name == observed.roles.active and is_superseded(blueprint, member)
    is_spared = is_outgoing and head.meta.labels.get(labels.SERVE) == "true"
    return blueprint.service.spec.exclude_head_pod_from_serve_svc and not is_spared


def _services(blueprint: Blueprint, observed: Observed) -> tuple[list[Manifest], list[str]]:
    """The Services to have, and the names of others to leave as they are."""
    service, active, pending, routing = blueprint.service, observed.active, observed.pending, observed.routing
    if not (active and active.cluster):
        # They keep their addresses for the next active cluster.
        return [], [each.name for each in routing.services if each.name != preview_name(service.name)]

    wanted = [services.head_service(service, active.cluster)]
    if service.promotes_manually and pending and pending.cluster:
        wanted.append(services.preview_service(service, pending.cluster))
    serving = [
        each.name
        for each in routing.services
        if takes_requests(each) and selected_cluster(each) == active.name
    ]
    if service.incremental:
        # One from an earlier strategy stays until the Gateway can take its place.
        return wanted, serving if routing.why_not_following(observed.roles) else []
    if serving and (is_superseded(blueprint, active) or blueprint.holds_edits(active.resource)):
        return wanted, serving
    front = services.serve_service(service, active.cluster)
    # One of an earlier name stays until this one exists, since the new name may be refused.
    present = [each.name for each in routing.services if takes_requests(each)]
    return [*wanted, front], [] if front["metadata"]["name"] in present else present


def _weights(observed: Observed) -> list[tuple[Cluster, int]]:
    """Empty leaves the route as it is, or absent."""
    active, pending, traffic = observed.active, observed.pending, observed.roles.split.traffic
    if active:
        shares = [(active, 100 - traffic), (pending, traffic)] if pending else [(active, 100)]
    else:
        shares = [(pending, 100)] if pending and observed.routing.leads_to(pending.name) else []
    readable = [(member.cluster, weight) for member, weight in shares if member.cluster]
    return readable if len(readable) == len(shares) else []
