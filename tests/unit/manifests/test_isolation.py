import pytest

from raycontroller.manifests.hashes import TEMPLATE_HASH
from raycontroller.manifests.network import network_policies
from raycontroller.manifests.pods import head_pod, worker_pod
from raycontroller.manifests.storage import redis_cleanup_job
from raycontroller.setting_types import Surroundings
from tests.reachability import pod, reaches
from tests.specs import head_group, worker_group
from tests.unit.manifests.built import FOR_A_SERVICE, REDIS, cluster, head, mounts, variables, worker

OPERATOR = pod("ops", {"app": "operator"})
TLS = {"tlsOptions": {"enabled": True}}


def isolated(policy=None, surroundings=None, **fields):
    """The policies, the head and the workers."""
    settings = {"surroundings": Surroundings("ops", {"app": "operator"}, **surroundings or {})}
    built = cluster(settings, networkPolicy=policy or {}, **fields)
    workers = (worker_pod(built, group) for group in built.spec.worker_group_specs)
    return network_policies(built), head_pod(built), *workers


def open_ports(policies, source, target):
    return {port for port in (6379, 8000, 8080, 8265, 9000, 9001) if reaches(policies, source, target, port)}


def test_the_operator_reaches_the_ports_that_it_calls_for_a_service():
    policies, the_head, a_worker = isolated(
        head=head_group(rayStartParams={"dashboard-port": "9000"}),
        workers=[worker_group(rayStartParams={"metrics-export-port": "9001"})],
        **FOR_A_SERVICE,
    )
    assert open_ports(policies, OPERATOR, the_head) == {8000, 8080, 9000}
    assert open_ports(policies, OPERATOR, a_worker) == {9001}


def test_each_policy_has_the_label_of_its_group():
    policies = network_policies(cluster(networkPolicy={}))
    assert [each["metadata"]["labels"]["ray.io/group"] for each in policies] == ["headgroup", "workers"]


def test_an_operator_that_runs_in_no_pod_opens_nothing():
    built = cluster(networkPolicy={})
    assert open_ports(network_policies(built), pod("default"), head_pod(built)) == set()


def test_a_groups_own_rules_replace_those_for_workers():
    def allow(port):
        return {"ingressRules": [{"ports": [{"port": port}]}]}

    policy = {"worker": allow(9000), "workerGroups": [{"groupName": "b", **allow(9001)}]}
    policies, *pods = isolated(policy, workers=[worker_group("a"), worker_group("b")])
    assert [open_ports(policies, pod("outside"), each) for each in pods] == [set(), {9000}, {9001}]


@pytest.mark.parametrize(
    ("mode", "inward", "outward"),
    [("DenyAll", False, False), ("DenyAllIngress", False, True), ("DenyAllEgress", True, False)],
)
def test_the_mode_chooses_the_directions(mode, inward, outward):
    policies, _, a_worker = isolated({"mode": mode})
    assert reaches(policies, pod("outside"), a_worker, 80) == inward
    assert reaches(policies, a_worker, pod("outside"), 80) == outward


@pytest.mark.parametrize(
    ("surroundings", "server", "port"),
    [
        ({"nameservers": ("169.254.20.10",)}, pod("", ip="169.254.20.10"), 53),
        ({"openshift": True}, pod("openshift-dns"), 5353),
    ],
)
def test_dns_is_reached_where_the_platform_has_it(surroundings, server, port):
    policies, the_head, _ = isolated(surroundings=surroundings)
    assert reaches(policies, the_head, server, port, "UDP")
    assert not reaches(isolated()[0], the_head, server, port, "UDP")


def test_the_redis_cleanup_is_not_cut_off_and_needs_no_certificate():
    built = cluster(networkPolicy={}, gcsFaultToleranceOptions=REDIS, **TLS)
    template = redis_cleanup_job(built)["spec"]["template"]
    cleaner = pod("default", template["metadata"]["labels"])
    assert reaches(network_policies(built), cleaner, pod("redis"), 6379)
    assert "tls" not in str(template["spec"]).lower()


def test_tls_reaches_ray_and_the_autoscaler_after_the_wait_for_the_address():
    the_head, a_worker = head(enableInTreeAutoscaling=True, **TLS)["spec"], worker(**TLS)["spec"]
    for container in (*the_head["containers"], *a_worker["containers"]):
        assert variables(container)["RAY_TLS_SERVER_KEY"] == "/etc/ray/tls/tls.key"
        assert mounts(container)["/etc/ray/tls"] == "ray-tls"
    assert [each["name"] for each in a_worker["initContainers"]] == ["wait-for-tls-ip-san", "wait-gcs-ready"]
    assert {"name": "ray-tls", "secret": {"secretName": "ray-worker-secret-demo"}} in a_worker["volumes"]


@pytest.mark.parametrize("build", [head, worker])
def test_tls_outdates_pods_and_a_policy_does_not(build):
    plain, with_policy, with_tls = (
        build(**fields)["metadata"]["annotations"][TEMPLATE_HASH]
        for fields in ({}, {"networkPolicy": {}}, TLS)
    )
    assert plain == with_policy != with_tls
