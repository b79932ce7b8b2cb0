"""Builds what a pass would observe, with no server. By default a cluster runs what it was made for."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from raycontroller.api import labels
from raycontroller.dashboard.serve import ServeState
from raycontroller.kube.objects import Meta
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.rayservice.clusters import new_cluster
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod, PodState
from raycontroller.reconcilers.rayservice.blueprint import Blueprint
from raycontroller.reconcilers.rayservice.ledger import Ledger
from raycontroller.reconcilers.rayservice.member import Member
from raycontroller.reconcilers.rayservice.observed import Observed
from raycontroller.reconcilers.rayservice.roles import Roles
from raycontroller.reconcilers.rayservice.split import Split
from raycontroller.settings import Settings
from tests.fake_ray.serve import FakeServe
from tests.service_specs import ray_service
from tests.specs import stored

START = datetime(2026, 1, 1, tzinfo=UTC)
OLD, NEW, FRESH = "demo-aaaaa", "demo-bbbbb", "demo-ccccc"
IP = "192.0.2.1"


def after(seconds):
    return START + timedelta(seconds=seconds)


def resource(version="2.61.0", *, cluster=None, generation=1, **fields):
    manifest = ray_service(cluster={"rayVersion": version, **(cluster or {})}, **fields)
    return RayObject.decode(stored(manifest, generation=generation))


def blueprint(service=None, **settings):
    return Blueprint.of(service or resource(), Settings(**settings))


def answer(body=None, **state):
    """What Ray says after a PUT of `body`. `state` sets attributes of the fake."""
    serve = FakeServe(IP)
    vars(serve).update(state)
    if body is not None:
        serve.accept(body)
    return ServeState.model_validate(serve.details())


def head(*, ready=True, serves="true"):
    metadata = {"name": "head", "labels": {labels.NODE_TYPE: labels.HEAD, labels.SERVE: serves}}
    return Pod(Meta.of(stored({"metadata": metadata})), PodState(running=True, ready=ready, ip=IP))


def member(service, name, *, capacity=None, ray=(), ledger=(), annotations=(), **changes):
    """`ray` goes to `answer`, `ledger` changes the ledger, and `changes` the member."""
    plan = blueprint(service)
    delivery = plan.serve_config.but(capacity=capacity)
    manifest = new_cluster(plan.service, plan.cluster_config, name, is_first=True)
    encoded = Ledger(accepted=delivery).but(**dict(ledger)).encode()
    manifest["metadata"]["annotations"] |= {labels.SERVE_LEDGER: encoded, **dict(annotations)}
    cluster = RayObject.decode(stored(manifest))
    read = Cluster(cluster.meta, plan.service.template.spec, plan.service.settings)
    return replace(Member(cluster, read, [head()], True, answer(delivery.body, **dict(ray))), **changes)


def observed(service, active=None, pending=None, *, split=(100, 0, 0), others=(), at=0, **fields):
    roles = Roles(active.name if active else "", pending.name if pending else "", Split(*split))
    members = {each.name: each for each in (active, pending, *others) if each}
    with_status = replace(service, status=service.status | roles.fields(incremental=True))
    return Observed(with_status, members, after(at), pending_name_is_taken=bool(pending), **fields)
