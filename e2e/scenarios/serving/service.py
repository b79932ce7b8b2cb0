"""A RayService in the sandbox, as its owner and its clients see it."""

import json
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml

from e2e.namespace import Namespace, condition, name_of, wait_until
from e2e.scenarios.manifests import cluster_spec

HERE = Path(__file__).parent
ACTIVE, PENDING = "activeServiceStatus", "pendingServiceStatus"


def serve_config(import_path="models:app", deployment=(), **variables):
    application = {
        "name": "app",
        "import_path": import_path,
        "runtime_env": {"env_vars": variables},
        "deployments": [{"name": "Model", **dict(deployment)}],
    }
    return yaml.safe_dump({"applications": [application]})


def ray_service(config, *, workers=0, **spec):
    """Without workers, the replicas run on the head."""
    cluster = cluster_spec(workers=workers)
    if not workers:
        cluster["headGroupSpec"]["rayStartParams"]["num-cpus"] = "1"
    fields = {"serveConfigV2": config, "rayClusterConfig": cluster, "rayClusterDeletionDelaySeconds": 1}
    return {
        "apiVersion": "ray.io/v1",
        "kind": "RayService",
        "metadata": {"name": "models"},
        "spec": fields | spec,
    }


@dataclass(frozen=True)
class Service:
    namespace: Namespace
    name: str = "models"

    @classmethod
    def create(cls, namespace, manifest):
        """Also gives every Pod the module `models`."""
        namespace.kubectl("create", "configmap", "models", f"--from-file={HERE / 'models.py'}")
        cluster = manifest["spec"]["rayClusterConfig"]
        for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
            pod = group["template"]["spec"]
            pod["volumes"] = [{"name": "models", "configMap": {"name": "models"}}]
            pod["containers"][0]["volumeMounts"] = [{"name": "models", "mountPath": "/models"}]
            pod["containers"][0].setdefault("env", []).append({"name": "PYTHONPATH", "value": "/models"})
        namespace.apply(manifest)
        return cls(namespace, name_of(manifest))

    def get(self):
        return self.namespace.get("rayservice", self.name)

    def patch(self, **spec):
        self.namespace.kubectl(
            "patch", "rayservice", self.name, "--type=merge", "-p", json.dumps({"spec": spec})
        )

    def upgrade(self, revision, **spec):
        """One edit that needs other Pods."""
        labelled = {"template": {"metadata": {"labels": {"revision": str(revision)}}}}
        self.patch(rayClusterConfig={"headGroupSpec": labelled}, **spec)

    def condition(self, type_, status="True", reason=None, timeout=240):
        """Waits for a condition about the current generation, and returns it."""

        def matching():
            found = self.get()
            current = condition(found, type_)
            wanted = (found["metadata"]["generation"], status, reason or current.get("reason"))
            seen = tuple(map(current.get, ("observedGeneration", "status", "reason")))
            assert seen == wanted, found.get("status", {}).get("conditions")
            return current

        return wait_until(f"{type_} is {status}", matching, timeout)

    def slot(self, role):
        return self.get().get("status", {}).get(role, {})

    def cluster(self, role, *, other_than=None):
        def named():
            name = self.slot(role).get("rayClusterName")
            return name != other_than and name

        return wait_until(f"{role} names a cluster other than {other_than}", named, timeout=300)

    def only_cluster(self):
        """Waits until the others are deleted, and their Pods too."""

        def alone():
            name = self.slot(ACTIVE).get("rayClusterName")
            pods = self.namespace.find("pods", "ray.io/cluster")
            clusters = self.namespace.find("rayclusters")
            in_use = {*map(name_of, clusters), *(pod["metadata"]["labels"]["ray.io/cluster"] for pod in pods)}
            assert in_use == {name}, in_use
            return name

        return wait_until("only the active cluster is left", alone, timeout=240)

    def on_head(self, cluster, script):
        head = name_of(self.namespace.head(cluster))
        return self.namespace.kubectl("exec", head, "-c", "ray-head", "--", "bash", "-c", script).strip()

    def url(self, service="serve"):
        return f"http://{self.name}-{service}-svc.{self.namespace.name}.svc.cluster.local:8000/"

    def ask(self, service="serve"):
        return json.loads(wait_until("it answers", lambda: self.namespace.sandbox.fetch(self.url(service))))

    @contextmanager
    def under_load(self, *kinds, url=None):
        """Continuous requests for the length of the block, of which none on a new connection may fail."""
        sandbox = self.namespace.sandbox
        if url is None:
            self.ask()
        with tempfile.NamedTemporaryFile(dir=sandbox.directory) as output:
            load = Load(Path(output.name))
            with sandbox.serve(
                sys.executable, HERE / "client.py", url or self.url(), output.name, "new", "new", *kinds
            ):
                load.reaches()
                yield load
                load.reaches()
            load.read()
        assert load.failures("new") == []


class Load:
    def __init__(self, output):
        self._output, self.requests = output, []

    def read(self):
        # The last line may be half written.
        self.requests = [json.loads(line) for line in self._output.read_text().split("\n")[:-1]]
        return self.requests

    def reaches(self, **answer):
        """Waits until ten more requests on new connections have had this answer."""
        start, wanted = len(self.read()), {"kind": "new", **answer}.items()
        wait_until(
            f"requests are answered with {answer}",
            lambda: sum(wanted <= each.items() for each in self.read()[start:]) >= 10,
            timeout=240,
        )

    def failures(self, kind):
        return [each for each in self.requests if each["kind"] == kind and "error" in each]

    def summary(self, kind):
        made = [each for each in self.requests if each["kind"] == kind]
        retried, failed = sum(each["retried"] for each in made), len(self.failures(kind))
        return f"{kind} connections: {len(made)} requests, {retried} retried, {failed} failed"
