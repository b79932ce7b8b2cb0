import pytest

from raycontroller.api.validation import InvalidSpec
from raycontroller.manifests.ingress import ingress, route
from raycontroller.manifests.services import head_service, headless_service, serve_service
from tests.specs import env, head_group, worker_group
from tests.unit.manifests.built import cluster, head

DEFAULT_PORTS = {"client": 10001, "dashboard": 8265, "gcs-server": 6379, "metrics": 8080, "serve": 8000}
SERVE = {"annotations": {"ray.io/enable-serve-service": "true"}}


def declaring(**ports):
    return {"ports": [{"name": name, "containerPort": number} for name, number in ports.items()]}


def ports_of(service):
    numbers = {port["name"]: port["port"] for port in service["spec"]["ports"]}
    assert len(set(numbers.values())) == len(service["spec"]["ports"])
    return numbers


@pytest.mark.parametrize(
    ("group", "expected"),
    [
        ({}, DEFAULT_PORTS),
        (
            {
                "rayStartParams": {
                    "ray-client-server-port": "1",
                    "dashboard-port": "2",
                    "port": "'3'",
                    "metrics-export-port": "${METRICS}",
                },
                "container": {"env": env(METRICS="4")},
            },
            {"client": 1, "dashboard": 2, "gcs-server": 3, "metrics": 4, "serve": 8000},
        ),
        ({"rayStartParams": {"port": "$(shuf -n1 ports)", "dashboard-port": "99999"}}, DEFAULT_PORTS),
        ({"container": {"ports": [{"containerPort": 1}]}}, {"1-port": 1, "metrics": 8080}),
        ({"container": declaring(web=8080)}, {"web": 8080}),
        (
            {"container": declaring(dashboard=8265), "rayStartParams": {"dashboard-port": "1", "port": "2"}},
            {"dashboard": 1, "gcs-server": 2, "metrics": 8080},
        ),
        ({"container": declaring(gcs=1), "rayStartParams": {"port": "1"}}, {"gcs": 1, "metrics": 8080}),
        (
            {
                "container": declaring(**{"dashboard-agent": 52365}),
                "rayStartParams": {"dashboard-agent-listen-port": "1"},
            },
            {"dashboard-agent": 1, "metrics": 8080},
        ),
        (
            {
                "rayStartParams": {"dashboard-port": "1"},
                "sidecars": [{"name": "proxy", **declaring(web=8265)}],
            },
            DEFAULT_PORTS,
        ),
        (
            {"rayStartParams": {"dashboard-port": "8000"}},
            {"client": 10001, "dashboard": 8000, "gcs-server": 6379, "metrics": 8080},
        ),
        (
            {"headService": {"spec": {"ports": [{"name": "dashboard", "port": 80}, {"port": 6379}]}}},
            {"dashboard": 80, "6379-port": 6379, "client": 10001, "metrics": 8080, "serve": 8000},
        ),
    ],
)
def test_the_head_service_offers_each_port_once_where_ray_listens(group, expected):
    assert ports_of(head_service(cluster(head=head_group(**group)))) == expected


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, ("ClusterIP", "None", True)),
        ({"head": head_group(serviceType="NodePort")}, ("NodePort", None, None)),
        ({"settings": {"enable_ray_head_cluster_ip_service": True}}, ("ClusterIP", None, None)),
        ({"head": head_group(headService={})}, ("ClusterIP", None, None)),
        (
            {"head": head_group(serviceType="NodePort", headService={"spec": {"type": "LoadBalancer"}})},
            ("LoadBalancer", None, None),
        ),
    ],
)
def test_the_head_service_is_headless_unless_asked_otherwise(fields, expected):
    spec = head_service(cluster(**fields))["spec"]
    assert (spec["type"], spec.get("clusterIP"), spec.get("publishNotReadyAddresses")) == expected


def test_editing_the_heads_labels_does_not_cut_off_the_running_head():
    edited = head_group(metadata={"labels": {"app.kubernetes.io/name": "mine", "ray.io/identifier": "mine"}})
    selector = head_service(cluster(head=edited))["spec"]["selector"]
    for pod in (head(), head(head=edited)):
        assert selector.items() <= pod["metadata"]["labels"].items()


def test_a_users_head_service_stays_in_the_namespace_and_selects_the_head():
    metadata = {"name": "front", "namespace": "other", "annotations": {"a": "base", "b": "base"}}
    group = head_group(headService={"metadata": metadata, "spec": {"selector": {"app": "other"}}})
    built = cluster(head=group, headServiceAnnotations={"a": "spec"})
    service = head_service(built)
    assert built.fqdn == "front.default.svc.cluster.local"
    assert (service["metadata"]["name"], service["metadata"]["namespace"]) == ("front", "default")
    assert service["metadata"]["annotations"] == {"a": "spec", "b": "base"}
    assert service["spec"]["selector"] == {"ray.io/cluster": "demo", "ray.io/node-type": "head"}


def test_multi_host_workers_get_dns_names_before_they_are_ready():
    spec = headless_service(cluster(workers=[worker_group(numOfHosts=2)]))["spec"]
    assert (spec["clusterIP"], spec["publishNotReadyAddresses"]) == ("None", True)
    assert spec["selector"] == {"ray.io/cluster": "demo", "ray.io/node-type": "worker"}


def test_the_serve_service_offers_only_serve_ports():
    group = head_group(container=declaring(**{"serve": 1, "serve-grpc": 2, "server": 3}))
    assert ports_of(serve_service(cluster(head=group, **SERVE))) == {"serve": 1, "serve-grpc": 2}


def test_a_serve_service_without_a_port_names_the_field():
    with pytest.raises(InvalidSpec, match=r"headGroupSpec\.template\.spec\.containers\[0\]\.ports"):
        serve_service(cluster(head=head_group(container=declaring(dashboard=8265)), **SERVE))


def test_the_ingress_leads_to_the_dashboard():
    options = {"host": "ray.example.com", "path": "/ray", "tls": [{"secretName": "tls"}]}
    group = head_group(enableIngress=True, ingressOptions=options, rayStartParams={"dashboard-port": "1"})
    annotations = {"kubernetes.io/ingress.class": "nginx", "a": "b", "ray.io/paused": "false"}
    built = ingress(cluster(head=group, annotations=annotations))
    backend = {"service": {"name": "demo-head-svc", "port": {"number": 1}}}
    paths = [{"path": "/ray", "pathType": "Prefix", "backend": backend}]
    assert built["metadata"]["annotations"] == {"a": "b"}
    assert built["spec"] == {
        "ingressClassName": "nginx",
        "rules": [{"host": "ray.example.com", "http": {"paths": paths}}],
        "tls": [{"secretName": "tls"}],
    }


@pytest.mark.parametrize(("target", "expected"), [(8265, 8265), ("web", "dashboard")])
def test_a_route_targets_the_pods_port(target, expected):
    service = {"spec": {"ports": [{"name": "dashboard", "port": 80, "targetPort": target}]}}
    built = route(cluster(head=head_group(enableIngress=True, headService=service)))
    assert built["spec"]["port"] == {"targetPort": expected}


@pytest.mark.parametrize(("length", "name"), [(7, "demo-head-route"), (41, "demo-head"), (63, "d")])
def test_a_routes_name_leaves_room_for_the_namespace_in_its_host(length, name):
    assert (
        route(cluster(namespace="n" * length, head=head_group(enableIngress=True)))["metadata"]["name"]
        == name
    )
