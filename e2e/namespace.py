"""One namespace of a sandbox, driven through kubectl as a user would."""

import json
import textwrap
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from e2e.sandbox.deployment import operator_logs
from e2e.sandbox.processes import CommandError, SandboxError, Word
from e2e.sandbox.sandbox import Sandbox

Object = dict[str, Any]


def wait_until[T](what: str, check: Callable[[], T], timeout: float = 120) -> T:
    """Return the first true result of `check`. A failed command or assertion in it means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := check():
                return result
            last = repr(result)
        except (CommandError, AssertionError) as error:
            last = str(error)
        if time.monotonic() > deadline:
            raise SandboxError(f"Waited {timeout:g} s until {what}. Last seen: {last}")
        time.sleep(0.5)


def name_of(thing: Object) -> str:
    return str(thing["metadata"]["name"])


def condition(thing: Object, kind: str) -> Object:
    """The condition of this type, or an empty one."""
    conditions = thing.get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == kind), {})


def is_ready(thing: Object) -> bool:
    return condition(thing, "Ready").get("status") == "True" and "deletionTimestamp" not in thing["metadata"]


@dataclass(frozen=True)
class Namespace:
    sandbox: Sandbox
    name: str

    def kubectl(self, *arguments: Word, input: str | None = None) -> str:
        return self.sandbox.kubectl("--namespace", self.name, *arguments, input=input)

    def apply(self, *manifests: Object) -> None:
        self.kubectl("apply", "-f", "-", input="\n".join(map(json.dumps, manifests)))

    def get(self, kind: str, name: str) -> Object:
        return json.loads(self.kubectl("get", kind, name, "-o", "json"))

    def find(self, kind: str, selector: str = "") -> list[Object]:
        return json.loads(self.kubectl("get", kind, f"--selector={selector}", "-o", "json"))["items"]

    def set_field(self, kind: str, name: str, path: str, value: object) -> None:
        """Set one field, given as a JSON pointer such as /spec/suspend."""
        patch = [{"op": "add", "path": path, "value": value}]
        self.kubectl("patch", kind, name, "--type=json", "--patch", json.dumps(patch))

    def contents(self) -> set[str]:
        """Everything in the namespace, as kind/name, except Events."""
        kinds = set(self.kubectl("api-resources", "--namespaced", "--verbs=list", "-o", "name").split())
        return set(
            self.kubectl("get", ",".join(kinds - {"events", "events.events.k8s.io"}), "-o", "name").split()
        )

    def kill(self, pod: Object) -> None:
        """SIGKILL the Pod's first container, as the kernel does when memory runs out."""
        container = pod["spec"]["containers"][0]["name"]
        (status,) = (each for each in pod["status"]["containerStatuses"] if each["name"] == container)
        task = status["containerID"].removeprefix("containerd://")
        self.sandbox.run("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", task)

    def head(self, cluster: str) -> Object:
        pods = self.find("pods", f"ray.io/cluster={cluster},ray.io/node-type=head")
        assert len(pods) == 1, f"the heads of {cluster} are {[name_of(pod) for pod in pods]}"
        return pods[0]

    def workers(self, cluster: str) -> list[Object]:
        return self.find("pods", f"ray.io/cluster={cluster},ray.io/node-type=worker")

    def wait_for_cluster(self, cluster: str, *, workers: int) -> list[Object]:
        """Wait until the head and exactly this many workers are ready, and the status agrees. Return them."""

        def settled() -> list[Object]:
            pods = [self.head(cluster), *self.workers(cluster)]
            readiness = {name_of(pod): is_ready(pod) for pod in pods}
            assert list(readiness.values()) == [True] * (1 + workers), readiness
            status = self.get("raycluster", cluster).get("status", {})
            assert (status.get("state"), status.get("readyWorkerReplicas", 0)) == ("ready", workers), status
            return pods

        return wait_until(f"{cluster} is ready with {workers} workers", settled, timeout=240)[1:]

    def python(self, cluster: str, code: str, timeout: int = 120) -> str:
        """Run Python in the head's Ray container, and return what it printed."""
        head = self.head(cluster)
        target = (name_of(head), "--container", head["spec"]["containers"][0]["name"])
        python = ("timeout", str(timeout), "python", "-")
        output = self.kubectl("exec", "--stdin", *target, "--", *python, input=textwrap.dedent(code))
        # Ray prints its own warnings there too, in colour.
        return "\n".join(line for line in output.splitlines() if not line.startswith("\x1b[")).strip()

    def diagnosis(self) -> str:
        """What one would look at first when something here went wrong."""
        commands = {
            "Pods": ("get", "pods", "-o", "wide"),
            "Ray resources": (
                "get",
                "rayclusters,rayjobs,rayservices,raycronjobs",
                "-o",
                "jsonpath={range .items[*]}{.kind}/{.metadata.name} {.status}{'\\n'}{end}",
            ),
            "Events": ("events",),
            "Pod logs": (
                "logs",
                "--selector=!none",
                "--all-containers",
                "--prefix",
                "--ignore-errors",
                "--tail=15",
            ),
        }
        sections = {}
        for title, command in commands.items():
            try:
                sections[title] = self.kubectl(*command)
            except CommandError as error:
                sections[title] = str(error)
        sections["Operator logs"] = operator_logs(self.sandbox)
        return "\n".join(f"--- {title}\n{text}" for title, text in sections.items())
