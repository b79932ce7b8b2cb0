"""When a cluster's Serve is sent a config, and which.

A PUT is never harmless: it starts every unfinished build over. So each is noted in the ledger before it is
made, and is repeated only when Ray's own answer shows that it is not there.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta

from raycontroller.dashboard.serve import DEPLOY_FAILED, RUNNING, ServeState, application_configs
from raycontroller.kube.objects import Manifest
from raycontroller.reconcilers.rayservice.ledger import ID_PREFIX, Attempt, Delivery, Ledger, Rejection
from raycontroller.reconcilers.rayservice.warming import warmed

PATIENCE = timedelta(seconds=15)
"""How long a PUT whose reply was lost may take to show, and the least time between two equal ones."""

_MAX_CAUSE = 600


@dataclass(frozen=True, slots=True)
class Wish:
    """What a cluster should run."""

    config: Delivery | None
    """None leaves it the config that it has."""
    capacity: int | None = None
    warm: bool = False


def holds(serve: ServeState, delivery: Delivery) -> bool:
    """Whether nothing in Ray's answer speaks against it. Only newer versions of Ray echo the id."""
    if serve.applied_config_id.startswith(ID_PREFIX) and serve.applied_config_id != delivery.id:
        return False
    return application_configs(delivery.config).keys() <= serve.wanted.keys()


def review(ledger: Ledger, serve: ServeState) -> Ledger:
    """Enters what Ray's answer shows: that an attempt arrived, and which configs work."""
    if ledger.attempt and _has_arrived(ledger.attempt, serve):
        ledger = ledger.accept()
    if ledger.attempt or ledger.accepted is None or not holds(serve, ledger.accepted):
        return ledger
    latest = {
        name: config if serve.wanted[name].status == RUNNING else ledger.good.get(name)
        for name, config in application_configs(ledger.accepted.config).items()
    }
    return ledger.but(good={name: config for name, config in latest.items() if config is not None})


def next_delivery(ledger: Ledger, serve: ServeState, wish: Wish, now: datetime) -> Delivery | None:
    """What to send now, if anything. `ledger` has been reviewed against `serve`."""
    wanted, accepted = _wanted(ledger, serve, wish), ledger.accepted
    if wanted is None or (ledger.rejection and ledger.rejection.id == wanted.id):
        return None
    is_too_soon = ledger.sent_at is not None and now < ledger.sent_at + PATIENCE
    if ledger.attempt:
        # It may still arrive, so it is neither overtaken early nor taken for lost and left at that.
        return None if is_too_soon else wanted
    if accepted is None or accepted.source != wanted.source:
        return wanted
    if not holds(serve, accepted):
        return None if is_too_soon else wanted
    is_building = any(application.is_building for application in serve.wanted.values())
    return None if wanted.id == accepted.id or is_building else wanted


def begin(ledger: Ledger, delivery: Delivery, serve: ServeState, now: datetime) -> Ledger:
    """The ledger to store before `delivery` is sent."""
    before = ledger.attempt.delivery if ledger.attempt else ledger.accepted
    if (before and before.id != delivery.id) or (ledger.rejection and not before):
        ledger = ledger.but(changed_at=now, serving_since=None)
    if before is None or before.source != delivery.source:
        ledger = ledger.but(rejection=None)
    return ledger.but(attempt=Attempt(delivery=delivery, last_deployed=serve.last_deployed), sent_at=now)


def reject(ledger: Ledger, message: str) -> Ledger:
    """Ray refused the attempt, and runs what it ran before."""
    if ledger.attempt is None:
        return ledger
    refused = ledger.attempt.delivery
    return ledger.but(
        attempt=None, rejection=Rejection(id=refused.id, source=refused.source, message=message)
    )


def doubt(ledger: Ledger, error: str, now: datetime) -> Ledger:
    """The attempt got no clear reply, and Ray may still be at it."""
    return ledger.but(attempt=ledger.attempt.but(error=error), sent_at=now) if ledger.attempt else ledger


def _has_arrived(attempt: Attempt, serve: ServeState) -> bool:
    is_news = serve.applied_config_id == attempt.delivery.id or serve.last_deployed != attempt.last_deployed
    return is_news and holds(serve, attempt.delivery)


def _wanted(ledger: Ledger, serve: ServeState, wish: Wish) -> Delivery | None:
    tried = {each.source for each in (ledger.accepted, ledger.rejection) if each}
    if wish.config and wish.config.source not in tried:
        config = warmed(wish.config.config, ledger.warm or {}) if wish.warm else wish.config.config
        return wish.config.but(config=config, capacity=wish.capacity)
    if ledger.accepted is None:
        return None
    return _roll_back(ledger.accepted, ledger.good, serve).but(capacity=wish.capacity)


def _roll_back(delivery: Delivery, good: dict[str, Manifest], serve: ServeState) -> Delivery:
    """Gives each application that an edit broke the config with which it last ran."""
    configs = application_configs(delivery.config)
    broken = {
        name: application
        for name, application in serve.wanted.items()
        if application.status == DEPLOY_FAILED
        and name in configs
        and good.get(name, configs[name]) != configs[name]
    }
    if not broken or not holds(serve, delivery):
        return delivery
    restored = [good[name] if name in broken else config for name, config in configs.items()]
    return delivery.but(
        config=delivery.config | {"applications": restored},
        rolled_back=(*delivery.rolled_back, *broken),
        cause=delivery.cause or next(iter(broken.values())).cause[-_MAX_CAUSE:],
    )
