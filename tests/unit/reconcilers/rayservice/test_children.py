"""A service's clusters and Services, as they are built."""

import pytest

from raycontroller.api import labels
from raycontroller.api.gates import Gate
from raycontroller.api.validation import parse_cluster
from raycontroller.kube.objects import Meta
from raycontroller.manifests.cluster import STORAGE_NAMESPACE, Cluster
from raycontroller.manifests.ingress import ingress, route
from raycontroller.manifests.rayservice import services
from raycontroller.manifests.rayservice.clusters import new_cluster, updated_cluster
from raycontroller.reconcilers.raycluster.redis_cleanup import may_share_storage
from raycontroller.settings import Settings
from tests.service_specs import incremental
from tests.specs import env, head_group, stored, worker_group
from tests.unit.reconcilers.rayservice.scene import NEW, OLD, blueprint, member, resource

ACTIVE = member(resource(), OLD)
REDIS = {"redisAddress": "redis:6379"}
SECRET = {"secretKeyRef": {"name": "redis", "key": "namespace"}}
PORTS = [
    {"name": name, "containerPort": 9000 + index} for index, name in enumerate(["serve", "serve-grpc", "x"])
]


def workers(**fields):
    return {"cluster": {"workers": [worker_group(**fields)]}}


@pytest.mark.parametrize(
    ("edit", "effect"),
    [
        ({"serveConfigV2": "", "serveService": {}, "annotations": {labels.PROMOTE: NEW}}, "none"),
        ({"labels": {"a": "b"}}, "in place"),
        (workers(replicas=3, minReplicas=2, maxReplicas=4), "in place"),
        (workers(pod={"tolerations": [{"key": "a"}], "schedulingGates": [{"name": "b"}]}), "in place"),
        ({"cluster": {"workers": [worker_group(), worker_group("more")]}}, "in place"),
        ({"cluster": {"head": head_group(serviceType="NodePort")}}, "in place"),
        ({"cluster": {"workers": [worker_group("more"), worker_group()]}}, "new cluster"),
        ({"cluster": {"workers": []}}, "new cluster"),
        (workers(name="renamed"), "new cluster"),
        (workers(suspend=True), "new cluster"),
        (workers(container={"image": "other"}), "new cluster"),
        ({"version": "2.61.1"}, "new cluster"),
        ({"annotations": {labels.FT_ENABLED: "true"}}, "new cluster"),
    ],
)
def test_only_an_edit_of_the_pods_needs_a_new_cluster(edit, effect):
    edited = blueprint(resource(**edit))
    in_place = "in place" if edited.edits_in_place(ACTIVE.resource) else "none"
    assert (in_place if edited.fits(ACTIVE.resource) else "new cluster") == effect


def test_the_hashes_never_change():
    assert (blueprint().stamps[labels.PODS_HASH], blueprint().stamps[labels.IN_PLACE_HASH]) == (
        "04ab86e208147f7447ca",
        "88cf2d49520c5d357e62",
    )


def built(name=NEW, *, is_first=False, **fields):
    plan = blueprint(resource(**fields), gates=frozenset(Gate))
    return new_cluster(plan.service, plan.cluster_config, name, is_first=is_first)


def read(manifest):
    return Cluster(Meta.of(stored(manifest)), parse_cluster(manifest, set(Gate)), Settings())


def with_variable(**entry):
    head = head_group(container={"env": [{"name": STORAGE_NAMESPACE, **entry}, *env(LATER="1")]})
    return {"cluster": {"gcsFaultToleranceOptions": REDIS, "head": head}}


@pytest.mark.parametrize(
    "fields",
    [
        {"annotations": {labels.FT_ENABLED: "True", labels.EXTERNAL_STORAGE_NAMESPACE: "models"}},
        {"cluster": {"gcsFaultToleranceOptions": REDIS | {"externalStorageNamespace": "models"}}},
        with_variable(value="models"),
    ],
)
def test_each_further_cluster_has_its_own_storage_namespace_for_life(fields):
    assert read(built(is_first=True, **fields)).storage_namespace == "models"
    further = built(**fields)
    edited = blueprint(resource(labels={"a": "b"}, **fields))
    updated = updated_cluster(edited.service, edited.cluster_config, further)
    assert read(further).storage_namespace == read(updated).storage_namespace == f"models-{NEW}"


def test_a_namespace_from_a_secret_is_derived_by_the_kubelet_and_known_to_be_no_other_cluster_s():
    fields = with_variable(valueFrom=SECRET)
    first, further = read(built(OLD, is_first=True, **fields)), read(built(**fields))
    assert further.head.ray_container["env"][:2] == [
        {"name": "RAY_SERVICE_STORAGE_NAMESPACE", "valueFrom": SECRET},
        {"name": STORAGE_NAMESPACE, "value": f"$(RAY_SERVICE_STORAGE_NAMESPACE)-{NEW}"},
    ]
    assert not may_share_storage(first, further)


def test_each_further_cluster_has_its_own_folder_on_a_shared_claim():
    options = {"backend": "rocksdb", "storage": {"claimName": "mine", "subPath": "gcs/"}}
    assert (
        read(built(cluster={"gcsFaultToleranceOptions": options})).embedded_storage.sub_path == f"gcs-{NEW}"
    )


def test_without_autoscaling_replicas_follow_the_spec_and_suspend_never_does():
    edited = blueprint(resource(cluster={"workers": [worker_group(replicas=4)], "suspend": True}))
    spec = updated_cluster(edited.service, edited.cluster_config, built())["spec"]
    assert (spec["workerGroupSpecs"][0]["replicas"], "suspend" in spec) == (4, False)


def front(build=services.serve_service, *, ports=(), head=(), **spec):
    service = resource(cluster={"head": head_group(container={"ports": list(ports)}, **dict(head))}, **spec)
    return build(blueprint(service).service, member(service, OLD).cluster)


@pytest.mark.parametrize(
    ("ports", "written", "offered"),
    [
        ([], [], {"serve": 8000}),
        (PORTS, [], {"serve": 9000, "serve-grpc": 9001}),
        (
            PORTS,
            [{"name": "serve", "port": 80}, {"name": "more", "port": 81}],
            {"serve": 80, "serve-grpc": 9001},
        ),
    ],
)
def test_the_serve_service_offers_the_head_s_serve_ports(ports, written, offered):
    spec = front(ports=ports, serveService={"spec": {"ports": written}})["spec"]
    assert {port["name"]: port["port"] for port in spec["ports"]} == offered
    assert "appProtocol" not in str(spec)


def test_a_template_shapes_the_serve_service_but_not_whom_it_selects():
    template = {
        "metadata": {"name": "front", "namespace": "other", "labels": {"a": "b", labels.SERVE: "x"}},
        "spec": {"type": "LoadBalancer", "selector": {"a": "b"}, "sessionAffinity": "ClientIP"},
    }
    service = front(serveService=template, head={"serviceType": "NodePort"})
    assert (service["metadata"]["name"], service["metadata"]["namespace"]) == ("front", "default")
    assert {"a": "b", labels.SERVE: "demo-serve"}.items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"] == {labels.CLUSTER: OLD, labels.SERVE: "true"}
    assert (service["spec"]["type"], service["spec"]["sessionAffinity"]) == ("LoadBalancer", "ClientIP")
    assert front(head={"serviceType": "NodePort"})["spec"]["type"] == "NodePort"
    assert front(services.preview_service, serveService=template)["spec"]["type"] == "ClusterIP"


def test_the_head_service_takes_the_template_s_annotations_but_not_its_labels():
    template = {"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}}
    metadata = front(services.head_service, head={"headService": template})["metadata"]
    assert (metadata["annotations"], "a" in metadata["labels"]) == ({"c": "d"}, False)
    assert metadata["labels"][labels.IDENTIFIER] == "demo-head"
    assert front(services.head_service)["spec"]["clusterIP"] == "None"


def test_a_preview_has_a_port_though_the_head_declares_none_for_serve():
    preview = front(services.preview_service, ports=PORTS[2:], upgradeStrategy=incremental())
    assert [port["port"] for port in preview["spec"]["ports"]] == [8000]


@pytest.mark.parametrize("build", [ingress, route])
def test_the_way_to_the_dashboard_gets_no_note_that_holds_the_serve_config(build):
    service = resource(cluster={"head": head_group(enableIngress=True)}, annotations={"a": "b"})
    cluster = member(service, OLD, annotations={labels.ABANDONED_UPGRADE: "{}"}).cluster
    copied = build(cluster)["metadata"]["annotations"]
    assert copied.keys() & {"a", labels.ABANDONED_UPGRADE, labels.SERVE_LEDGER} == {"a"}
