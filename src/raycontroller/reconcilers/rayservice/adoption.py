"""Takes over the clusters of a service that KubeRay ran, without a restart and without a PUT."""

from raycontroller.api import labels
from raycontroller.dashboard.serve import ServeState, application_configs
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.metadata import VERSION_STAMP
from raycontroller.manifests.rayservice.clusters import pod_stamps
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.conditions import ROLLING_BACK
from raycontroller.reconcilers.rayservice.delivery import Wish
from raycontroller.reconcilers.rayservice.ledger import Delivery, Ledger
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.runtime.conditions import is_true

_ANY_OF_OUR_VERSIONS = VERSION_STAMP.partition("-")[0]


def adoption_stamps(blueprint: Blueprint, observed: Observed, member: Member) -> dict[str, str]:
    """Empty for a cluster whose hashes we computed."""
    if member.resource.meta.annotations.get(labels.OPERATOR_VERSION, "").startswith(_ANY_OF_OUR_VERSIONS):
        return {}
    resource, roles = observed.resource, observed.roles
    # In a rollback the spec may be a third one, which neither cluster was made for.
    is_current = (
        observed.is_reported
        and member.name == (roles.pending or roles.active)
        and not is_true(resource.status, ROLLING_BACK)
    )
    # Better than the cluster's own spec, in which a webhook's work would look like an edit to roll out.
    if is_current and blueprint.service.upgrades:
        return blueprint.stamps
    applied = blueprint.stamps[labels.IN_PLACE_HASH] if is_current else ""
    return pod_stamps(member.cluster) | {labels.IN_PLACE_HASH: applied} if member.cluster else {}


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
