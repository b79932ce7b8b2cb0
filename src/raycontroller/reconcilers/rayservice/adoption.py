"""Takes over the clusters of a service that KubeRay ran, without a restart and without a PUT."""

from collections.abc import Iterator

from raycontroller.api import labels
from raycontroller.api.validation.cluster import is_well_formed
from raycontroller.dashboard.serve import ServeState, application_configs
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.rayservice.clusters import added_tolerations, pod_stamps
from raycontroller.manifests.rayservice.services import serve_service
from raycontroller.reconcilers.raycluster.adoption import has_our_version
from raycontroller.reconcilers.raycluster.holding import alters_service
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.conditions import ROLLING_BACK
from raycontroller.reconcilers.rayservice.delivery import Wish
from raycontroller.reconcilers.rayservice.ledger import Delivery, Ledger
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.reconcilers.rayservice.routing import selected_cluster, takes_requests
from raycontroller.runtime.conditions import is_true


def adoption_stamps(blueprint: Blueprint, observed: Observed, member: Member) -> dict[str, str]:
    """Empty for a cluster whose hashes we computed."""
    if has_our_version(member.resource):
        return {}
    resource, roles = observed.resource, observed.roles
    # In a rollback the spec may be a third one, which neither cluster was made for.
    is_current = (
        observed.is_reported
        and member.name == (roles.pending or roles.active)
        and not is_true(resource.status, ROLLING_BACK)
    )
    is_held = any(ignored_edits(blueprint, observed, member))
    current = blueprint.held_stamp if is_held else blueprint.stamps[labels.IN_PLACE_HASH]
    applied = {labels.IN_PLACE_HASH: current if is_current else ""}
    # Better than the cluster's own spec, in which a webhook's work would look like an edit to roll out.
    if is_current and blueprint.service.upgrades:
        return blueprint.stamps | applied
    return pod_stamps(member.cluster) | applied if member.cluster else {}


def ignored_edits(blueprint: Blueprint, observed: Observed, member: Member) -> Iterator[str]:
    """What the spec asks for and the cluster lacks, of all that KubeRay gives only to a new cluster."""
    if member.cluster is None or not is_well_formed(member.resource.spec):
        return
    spec = blueprint.service.template.spec
    live = {group.group_name: group for group in member.cluster.spec.worker_group_specs}
    sizes = {"minReplicas": "min_replicas", "maxReplicas": "max_replicas"}
    if not spec.autoscaling:
        sizes["replicas"] = "replicas"
    for group in (each for each in spec.worker_group_specs if each.group_name in live):
        for field, attribute in sizes.items():
            has, wants = getattr(live[group.group_name], attribute), getattr(group, attribute)
            if has != wants:
                yield f"{field} of group {group.group_name} from {has} to {wants}"
    for name, added in added_tolerations(member.resource.spec, blueprint.cluster_config).items():
        if added and name in (*live, labels.HEAD_GROUP):
            yield f"tolerations of group {name}"
    for front in observed.routing.services:
        is_in_use = takes_requests(front) and selected_cluster(front) == member.name
        if is_in_use and alters_service(front.manifest, serve_service(blueprint.service, member.cluster)):
            yield f"a change to Service {front.name}"


def adopted_ledger(serve: ServeState, wish: Wish) -> Ledger:
    """For a cluster that has none: what Ray runs is taken as accepted."""
    reported = {
        name: app.deployed_app_config for name, app in serve.wanted.items() if app.deployed_app_config
    }
    if not reported:
        return Ledger()
    in_force = 100 if serve.target_capacity is None else int(serve.target_capacity)
    capacity = None if wish.capacity is None else in_force
    if wish.config and _runs(serve, reported, wish.config.config):
        return Ledger(accepted=wish.config.but(capacity=capacity))
    options = serve.model_dump(include={"proxy_location", "http_options", "grpc_options"}, exclude_none=True)
    config = options | {"applications": list(reported.values())}
    return Ledger(accepted=Delivery(source="", config=config, capacity=capacity))


def _runs(serve: ServeState, reported: dict[str, Manifest], config: Manifest) -> bool:
    """A false no costs one PUT, which restarts no replica."""
    inherited = {"logging_config": config["logging_config"]} if config.get("logging_config") else {}
    written = {name: inherited | each for name, each in application_configs(config).items()}
    return written == reported and config.get("target_capacity") in (None, serve.target_capacity)
