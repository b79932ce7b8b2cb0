"""The API server under the shipped manifests, called with curl as a user would."""

import json

import pytest
import trustme

from e2e.namespace import name_of, wait_until
from e2e.sandbox.deployment import OPERATOR_NAMESPACE, deploy_apiserver
from e2e.sandbox.processes import CommandError
from tests import api_bodies as bodies

NAME = "kuberay-apiserver"
HOST = f"{NAME}.{OPERATOR_NAMESPACE}.svc.cluster.local"
SYSTEM = ("--namespace", OPERATOR_NAMESPACE)

SHOP = """
import os
from ray import serve

class Drink:
    def reconfigure(self, config):
        self.price = config["price"]

    def cost(self):
        return self.price

@serve.deployment
class Tea(Drink): pass

@serve.deployment
class Coffee(Drink): pass

@serve.deployment
class Counter:
    def __init__(self, **drinks):
        self.drinks = drinks

    async def __call__(self, request):
        return f"{await self.drinks[request.query_params['drink']].cost.remote()} {os.environ['CURRENCY']}"

graph = Counter.bind(tea=Tea.bind(), coffee=Coffee.bind())
"""


def curl(sandbox, url, *options, body=None):
    """The status and the text."""
    options += ("--data-binary", "@-") if body else ()
    output = sandbox.run(
        "curl",
        "-sS",
        "--max-time",
        "90",
        "--write-out",
        "%{http_code}",
        *options,
        url,
        input=json.dumps(body),
    )
    return int(output[-3:]), output[:-3]


def roll_out(sandbox):
    """The kubelet would take up to a minute to notice that the Secret has come or gone."""
    sandbox.kubectl("rollout", "restart", f"deployment/{NAME}", *SYSTEM)
    sandbox.kubectl("rollout", "status", f"deployment/{NAME}", *SYSTEM, "--timeout=120s")


def put_shop_on_the_path(namespace):
    """Stands in for an image that has the user's code. The RayService stays as the request made it."""
    namespace.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shop"}, "data": {"shop.py": SHOP}}
    )
    [cluster] = wait_until(
        "the service has a cluster",
        lambda: namespace.find("rayclusters", "ray.io/originated-from-cr-name=shop"),
    )
    mount = {"name": "shop", "mountPath": "/shop"}
    path = {"name": "PYTHONPATH", "value": "/shop"}
    for group in ("headGroupSpec", "workerGroupSpecs/0"):
        pod = f"/spec/{group}/template/spec"
        namespace.set_field(
            "raycluster",
            name_of(cluster),
            f"{pod}/volumes",
            [{"name": "shop", "configMap": {"name": "shop"}}],
        )
        namespace.set_field("raycluster", name_of(cluster), f"{pod}/containers/0/volumeMounts", [mount])
        namespace.set_field("raycluster", name_of(cluster), f"{pod}/containers/0/env/-", path)
    # Whatever Pods it had by then lack the code.
    namespace.kubectl(
        "delete", "pods", f"--selector=ray.io/cluster={name_of(cluster)}", "--now", "--wait=false"
    )


class TestDeployed:
    @pytest.fixture(scope="class")
    @classmethod
    def authority(cls, sandbox, tmp_path_factory):
        """The file that verifies the deployed server."""
        folder, issuer = tmp_path_factory.mktemp("tls"), trustme.CA()
        issuer.cert_pem.write_to_path(folder / "ca.crt")
        issuer.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(folder / "pair.pem")
        sandbox.kubectl("delete", "secret", f"{NAME}-tls", *SYSTEM, "--ignore-not-found")
        sandbox.kubectl(
            "create",
            "secret",
            "generic",
            f"{NAME}-tls",
            *SYSTEM,
            *(f"--from-file={key}={folder}/pair.pem" for key in ("tls.crt", "tls.key")),
        )
        deploy_apiserver(sandbox)
        yield folder / "ca.crt"
        sandbox.kubectl(
            "delete",
            f"deployment/{NAME}",
            f"secret/{NAME}-tls",
            *SYSTEM,
            "--ignore-not-found",
            "--wait=false",
        )

    @pytest.fixture(scope="class")
    @classmethod
    def api(cls, shared_namespace, authority):
        sandbox, namespace = shared_namespace.sandbox, shared_namespace.name
        for role in ("editor", "submitter"):
            shared_namespace.kubectl(
                "create",
                "rolebinding",
                role,
                f"--clusterrole={NAME}-{role}",
                f"--serviceaccount={namespace}:default",
            )
        header = f"Authorization: Bearer {sandbox.service_account_token(namespace, 'default')}"

        def call(method, path, body=None, expect=200):
            url = f"https://{HOST}:8888/apis/v1/namespaces/{namespace}/{path}"
            status, text = curl(sandbox, url, "-X", method, "-H", header, "--cacert", authority, body=body)
            assert status == expect, text
            return json.loads(text)

        wait_until("the API server answers", lambda: call("GET", "compute_templates"))
        call("POST", "compute_templates", bodies.template())
        return call

    def test_the_legacy_request_gives_a_service_that_answers(self, shared_namespace, api):
        api("POST", "services", bodies.LEGACY_SERVICE)
        put_shop_on_the_path(shared_namespace)
        # It starts meanwhile, for the next test.
        api("POST", "clusters", bodies.cluster("jobs", bodies.cluster_spec(workers=[])))

        shop = f"http://shop-serve-svc.{shared_namespace.name}.svc.cluster.local:8000/?drink="
        wait_until(
            "the shop answers",
            lambda: curl(shared_namespace.sandbox, shop + "tea") == (200, "3 EUR"),
            timeout=300,
        )
        assert curl(shared_namespace.sandbox, shop + "coffee") == (200, "2 EUR")

        def reported():
            status = api("GET", "services/shop")["rayServiceStatus"]
            [application] = status["serveApplicationStatus"]
            assert (application["name"], application["status"]) == ("default", "RUNNING")
            assert {each["deploymentName"] for each in application["serveDeploymentStatus"]} == {
                "Tea",
                "Coffee",
                "Counter",
            }
            assert status["serviceEndpoint"]["serve"] == "8000"
            return status["rayServiceEvents"]

        wait_until("the reply tells of it", reported)
        api("DELETE", "services/shop")

    def test_job_submissions_work_on_token_protected_ray(self, shared_namespace, api):
        if not api("GET", "clusters")["clusters"]:
            api("POST", "clusters", bodies.cluster("jobs", bodies.cluster_spec(workers=[])))
        wait_until(
            "the cluster is ready",
            lambda: api("GET", "clusters/jobs").get("clusterState") == "ready",
            timeout=240,
        )
        dashboard = f"http://jobs-head-svc.{shared_namespace.name}.svc.cluster.local:8265/api/jobs/"
        assert curl(shared_namespace.sandbox, dashboard)[0] == 401

        jobs = "jobsubmissions/jobs"
        job = {
            "entrypoint": "echo $WORD && sleep 600",
            "submissionId": "one",
            "runtimeEnv": "env_vars: {WORD: greetings}",
            "entrypointNumCpus": 0.5,
        }
        assert api("POST", jobs, job) == {"submissionId": "one"}
        wait_until(
            "the job has logged",
            lambda: "greetings" in api("GET", f"{jobs}/log/one").get("log", "").splitlines(),
        )
        assert [each["status"] for each in api("GET", jobs)["submissions"] if "submissionId" in each] == [
            "RUNNING"
        ]

        assert api("POST", jobs, job, expect=409)["code"] == 6
        assert api("DELETE", f"{jobs}/one", expect=409)["code"] == 9
        api("POST", f"{jobs}/one")
        wait_until("the job has stopped", lambda: api("GET", f"{jobs}/one")["status"] == "STOPPED")
        api("DELETE", f"{jobs}/one")
        api("GET", f"{jobs}/one", expect=404)

    def test_without_a_certificate_only_a_port_forward_reaches_it(self, sandbox, authority):
        sandbox.kubectl("delete", "secret", f"{NAME}-tls", *SYSTEM)
        roll_out(sandbox)
        pods = json.loads(
            sandbox.kubectl(
                "get", "pods", *SYSTEM, f"--selector=app.kubernetes.io/component={NAME}", "-o", "json"
            )
        )["items"]
        [pod] = (each for each in pods if "deletionTimestamp" not in each["metadata"])
        with pytest.raises(CommandError, match="Failed to connect"):
            sandbox.fetch(f"http://{pod['status']['podIP']}:8888/healthz")
        with sandbox.serve("kubectl", "port-forward", *SYSTEM, name_of(pod), "18888:8888"):
            wait_until(
                "it asks for a token", lambda: curl(sandbox, "http://127.0.0.1:18888/apis/v1/jobs")[0] == 401
            )
        assert "kuberay_apiserver_requests_total{" in sandbox.fetch(
            f"http://{pod['status']['podIP']}:8080/metrics"
        )
