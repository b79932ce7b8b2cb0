"""The graph form of a service, PATCH and PUT."""

import zlib

import pytest

from raycontroller.apiserver.errors import Code, Failure
from raycontroller.apiserver.routes.services import SERVICES
from raycontroller.apiserver.translate.services import patched, replaced
from raycontroller.apiserver.wire.message import parse
from raycontroller.apiserver.wire.services import Service, ServicePatch
from tests import api_bodies as bodies
from tests.api_bodies import FULL_CLUSTER_SPEC, LEGACY_SERVICE, cluster_spec, head
from tests.unit.apiserver.translated import (
    GRAPH,
    TEMPLATES,
    build,
    container,
    graph,
    pod,
    serve_config,
)


def test_the_legacy_request_becomes_one_application_and_is_echoed():
    service = build(SERVICES, LEGACY_SERVICE)
    tenth = {"ray_actor_options": {"num_cpus": 0.1}}
    application = {
        "name": "default",
        "import_path": "shop.graph",
        "runtime_env": {"env_vars": {"CURRENCY": "EUR"}},
        "route_prefix": "/",
        "deployments": [
            {"name": "Tea", "num_replicas": 1, "user_config": {"price": 3}, **tenth},
            {"name": "Coffee", "num_replicas": 2, "user_config": {"price": 2}, **tenth},
            {"name": "Counter", "num_replicas": 1, **tenth},
        ],
    }
    assert serve_config(service) == {"applications": [application]}
    reply = SERVICES.reply(service)
    assert "serveConfigV2" not in reply
    assert (
        parse(Service, reply, []).serve_deployment_graph_spec
        == parse(Service, LEGACY_SERVICE, []).serve_deployment_graph_spec
    )


def test_every_option_of_a_graph_reaches_serve_as_written():
    options = {
        "gpusPerActor": 1,
        "memoryPerActor": "8000000000",
        "runtimeEnv": "pip: [x]",
        "customResource": "TPU: 1",
        "accceleratorType": "A100",
    }
    texts = '["y", "1e3", "no", "null", "a\\nb # c", "\\U0001F375\\u2028", ""]'
    deployment = {
        "deploymentName": "n",
        "maxConcurrentQueries": 5,
        "autoscalingConfig": "max_replicas: 3",
        "userConfig": f"texts: {texts}",
        "actorOptions": options,
    }
    service = build(SERVICES, graph(deployment))
    assert serve_config(service)["applications"][0]["deployments"] == [
        {
            "name": "n",
            "max_ongoing_requests": 5,
            "autoscaling_config": {"max_replicas": 3},
            "user_config": {"texts": ["y", "1e3", "no", "null", "a\nb # c", "\U0001f375\u2028", ""]},
            "ray_actor_options": {
                "num_gpus": 1,
                "memory": 8 * 10**9,
                "runtime_env": {"pip": ["x"]},
                "resources": {"TPU": 1},
                "accelerator_type": "A100",
            },
        }
    ]
    assert SERVICES.reply(service)[GRAPH]["serveConfigs"] == [deployment]


def test_a_graph_that_was_edited_as_yaml_is_no_longer_echoed():
    service = build(SERVICES, LEGACY_SERVICE)
    service["spec"]["serveConfigV2"] = service["spec"]["serveConfigV2"].replace(
        "num_replicas: 2", "num_replicas: 5"
    )
    assert SERVICES.reply(service).keys() & {GRAPH, "serveConfigV2"} == {"serveConfigV2"}


@pytest.mark.parametrize(
    "comment",
    [r'{"importPath": "\ud800"}', f'{{"importPath": {2**70}}}', '{"a":' * 300 + "1" + "}" * 300],
    ids=["surrogate", "huge", "deep"],
)
def test_a_comment_that_only_looks_like_a_graph_stays_text(comment):
    rest = f"{comment}\n{bodies.SERVE_CONFIG}"
    text = f"# {GRAPH} {zlib.crc32(rest.encode())} {rest}"
    assert SERVICES.reply(build(SERVICES, bodies.service(serveConfigV2=text))).get("serveConfigV2") == text


def test_a_patch_changes_only_what_it_may_and_says_what_it_skipped():
    sizes = {"replicas": 3, "minReplicas": 2, "maxReplicas": 4}
    changes = [
        {
            "deploymentName": "Tea",
            "replicas": 4,
            "userConfig": "price: 9",
            "actorOptions": {"gpusPerActor": 1},
        },
        {"deploymentName": "Milk", "replicas": 1},
    ]
    patch = {
        "workerGroupUpdateSpec": [{"groupName": name, **sizes} for name in ("workers", "none")],
        GRAPH: {"serveConfigs": changes},
    }
    before, warnings = build(SERVICES, LEGACY_SERVICE), []
    after = patched(before, parse(ServicePatch, patch, []), warnings.append)

    expected = serve_config(before)
    expected["applications"][0]["deployments"][0] |= {
        "num_replicas": 4,
        "ray_actor_options": {"num_cpus": 0.1, "num_gpus": 1},
    }
    assert serve_config(after) == expected
    [old], [new] = (each["spec"]["rayClusterConfig"]["workerGroupSpecs"] for each in (before, after))
    assert new == old | sizes
    assert [warning.split('"')[1] for warning in warnings] == ["none", "userConfig", "Milk"]


@pytest.mark.parametrize(
    ("patch", "field"),
    [
        ({}, "body"),
        ({GRAPH: {"importPath": "a:b"}}, GRAPH),
        (
            {
                "workerGroupUpdateSpec": [
                    {"groupName": "a", "replicas": 0, "minReplicas": 1, "maxReplicas": 1}
                ]
            },
            r"\[0\].replicas",
        ),
        (
            {
                "workerGroupUpdateSpec": [
                    {"groupName": "a", "replicas": 1, "minReplicas": 2, "maxReplicas": 1}
                ]
            },
            "minReplicas",
        ),
    ],
)
def test_a_bad_patch_is_refused(patch, field):
    with pytest.raises(Failure, match=f"{field}: "):
        patched(build(SERVICES, bodies.service()), parse(ServicePatch, patch, []), print)


def put(service, body):
    return replaced(service, parse(Service, body, []), TEMPLATES)


def test_an_update_removes_what_the_body_no_longer_has():
    full = build(SERVICES, bodies.service(spec=FULL_CLUSTER_SPEC, serviceUnhealthySecondThreshold=9))
    assert put(full, bodies.service())["spec"] == build(SERVICES, bodies.service())["spec"]


def test_an_update_keeps_what_no_body_can_express():
    service = build(SERVICES, bodies.service(spec=FULL_CLUSTER_SPEC))
    cluster = service["spec"]["rayClusterConfig"]
    group = cluster["workerGroupSpecs"][0]
    service["spec"]["suspend"] = True
    cluster["authOptions"] = {"mode": "token"}
    group["numOfHosts"] = 2
    pod(group)["nodeSelector"] = {"zone": "a"}
    pod(group)["volumes"] += [
        {"name": "logs", "emptyDir": {}},
        {"name": "share", "nfs": {"server": "a", "path": "/"}},
    ]
    pod(group)["containers"].append(
        {"name": "shipper", "volumeMounts": [{"name": "logs", "mountPath": "/logs"}]}
    )
    container(group)["volumeMounts"].append({"name": "share", "mountPath": "/share"})
    container(group)["ports"].append({"containerPort": 9000})
    container(group)["securityContext"]["runAsUser"] = 7
    assert put(service, SERVICES.reply(service))["spec"] == service["spec"]


def tuned_with_kubectl():
    """A service, and its head group, whose list entries say more than a body can."""
    service = build(SERVICES, bodies.service(spec=FULL_CLUSTER_SPEC))
    cluster = service["spec"]["rayClusterConfig"]
    group = cluster["headGroupSpec"]
    volumes = {each["name"]: each for each in pod(group)["volumes"]}
    volumes["small"]["emptyDir"]["medium"] = "Memory"
    volumes["keys"]["secret"]["defaultMode"] = 0o400
    volumes["host"]["hostPath"]["type"] = "Socket"
    pod(group)["volumes"].append({"name": "share", "nfs": {"server": "a", "path": "/"}})
    pod(group)["imagePullSecrets"] = [{"name": "first"}, {"name": "second"}]
    container(group)["volumeMounts"].insert(0, {"name": "any", "mountPath": "/own", "subPathExpr": "$(Z)"})
    container(group)["env"] = [
        {"name": "Z", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b", "optional": True}}},
        {"name": "URL", "value": "http://$(Z)"},
        {"name": "FILE", "valueFrom": {"fileKeyRef": {"volumeName": "any", "path": "a", "key": "b"}}},
        {"name": "MY_POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}},
    ]
    options = cluster["autoscalerOptions"]
    options["envFrom"] = [{"prefix": "A_", "secretRef": {"name": "a"}}]
    options.setdefault("volumeMounts", []).append({"name": "share", "mountPath": "/share"})
    return service, group


def test_a_reply_that_is_sent_back_changes_no_entry_of_a_list():
    service, _ = tuned_with_kubectl()
    assert put(service, SERVICES.reply(service))["spec"] == service["spec"]


def test_an_entry_that_is_changed_keeps_its_place_and_what_no_body_can_express():
    service, before = tuned_with_kubectl()
    reply = SERVICES.reply(service)
    given = reply["clusterSpec"]["headGroupSpec"]
    given["environment"]["values"] |= {"URL": "https://$(Z)", "A": "new"}
    next(each for each in given["volumes"] if each["name"] == "small")["storage"] = "2Gi"
    after = put(service, reply)["spec"]["rayClusterConfig"]["headGroupSpec"]
    assert {"name": "small", "emptyDir": {"medium": "Memory", "sizeLimit": "2Gi"}} in pod(after)["volumes"]
    first, _, *rest = container(before)["env"]
    changed, added = {"name": "URL", "value": "https://$(Z)"}, {"name": "A", "value": "new"}
    assert container(after)["env"] == [first, changed, *rest, added]


def test_going_back_to_an_earlier_body_gives_the_earlier_spec():
    def body(*names):
        return bodies.service(spec=cluster_spec(head(environment={"values": dict.fromkeys(names, "x")})))

    first = build(SERVICES, body("A", "B"))
    assert put(put(first, body("B")), body("A", "B"))["spec"] == first["spec"]


def test_an_update_of_an_older_generation_is_a_conflict():
    service = build(SERVICES, bodies.service())
    reply = SERVICES.reply(service)
    service["metadata"]["generation"] += 1
    with pytest.raises(Failure, match="generation") as raised:
        put(service, reply)
    assert raised.value.code is Code.CONFLICT
