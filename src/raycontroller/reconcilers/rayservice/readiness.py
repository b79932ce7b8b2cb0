"""Whether a pending cluster can take traffic.

An application's status is not proof enough: a head that loads another cluster's state from Redis reports that
cluster's replicas and proxies as its own.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from raycontroller.api import labels
from raycontroller.dashboard.serve import DEPLOYING, HEALTHY, RUNNING, Application, ServeState
from raycontroller.reconcilers.rayservice.delivery import Wish, holds
from raycontroller.reconcilers.rayservice.member import Member


def why_not_serving(member: Member, wish: Wish) -> str | None:
    """The first thing that keeps the wished config from answering requests on the cluster's own Pods."""
    return next(_obstacles(member, wish), None)


def why_not_warm(member: Member, timeout: int, now: datetime) -> str | None:
    """What a cluster that serves still lacks to carry the full load, until the time for that is up."""
    since, serve = member.ledger.serving_since or now, member.serve
    if serve is None or now >= since + timedelta(seconds=timeout):
        return None
    if any(application.status != RUNNING for application in serve.wanted.values()):
        return "its deployments are warming up to the replica counts of the active cluster"
    hosts = (member.host_of(proxy) for proxy in serve.proxies.values() if not proxy.is_leaving)
    if any(pod and not pod.serving for pod in hosts):
        return "some of its proxies take no requests yet"
    return None


def _obstacles(member: Member, wish: Wish) -> Iterator[str]:
    serve, accepted = member.serve, member.ledger.accepted
    if serve is None:
        yield member.why_silent
    elif not (wish.config and accepted) or member.ledger.attempt or not holds(serve, accepted):
        yield "Ray has not accepted the Serve config yet"
    elif (accepted.source, accepted.capacity) != (wish.config.source, wish.capacity):
        yield "Ray has not accepted the latest Serve config yet"
    elif accepted.rolled_back:
        yield f"application {accepted.rolled_back[0]} failed to deploy, and was rolled back"
    elif not serve.wanted:
        yield "the Serve config has no application"
    else:
        for name, application in serve.wanted.items():
            yield from _application_obstacles(member, name, application)
        # At no capacity there is no replica, and so no worker with a proxy.
        if wish.capacity != 0:
            yield from _proxy_obstacles(member, serve)


def _application_obstacles(member: Member, name: str, application: Application) -> Iterator[str]:
    warming = (member.ledger.warm or {}).get(name, {}).keys()
    unfinished = {
        each for each, deployment in application.deployments.items() if deployment.status != HEALTHY
    }
    only_warms = application.status == DEPLOYING and unfinished and unfinished <= warming
    if application.status != RUNNING and not only_warms:
        yield f"application {name} is {application.status}"
    if not application.deployments:
        yield f"application {name} has no deployments yet"
    for each, deployment in application.deployments.items():
        if not all(map(member.host_of, deployment.running)):
            yield f"deployment {each} of {name} has replicas outside the cluster's own Pods"
        if deployment.up_to_date < deployment.needed:
            yield f"deployment {each} of {name} lacks replicas"


def _proxy_obstacles(member: Member, serve: ServeState) -> Iterator[str]:
    hosts = [member.host_of(proxy) for proxy in serve.proxies.values() if proxy.status == HEALTHY]
    if not all(hosts):
        yield "Serve has proxies outside the cluster's own Pods"
    endpoints = [pod for pod in hosts if pod and pod.serving and pod.meta.labels.get(labels.SERVE) == "true"]
    if not endpoints and serve.proxy_location != "Disabled":
        yield "no Pod with a healthy proxy is ready for the serve Service yet"
