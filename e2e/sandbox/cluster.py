"""What a bare control plane and a full sandbox have in common: kubectl, and identities for it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from e2e.sandbox.cache import kubernetes_tools
from e2e.sandbox.processes import CommandError, Server, Word, run


class Cluster:
    directory: Path

    @property
    def kubeconfig(self) -> Path:
        """The administrator's kubeconfig, with its certificates inlined."""
        return self.directory / "admin.kubeconfig"

    def programs(self) -> list[Path]:
        return [kubernetes_tools()]

    def command(self, *command: Word) -> list[Word]:
        """The command line that runs `command` where it reaches the cluster, with kubectl on its PATH."""
        environment = {
            "PATH": ":".join([*map(str, self.programs()), os.environ["PATH"]]),
            "KUBECONFIG": self.kubeconfig,
            "KUBECACHEDIR": self.directory / "kubectl-cache",
            "NO_PROXY": "*",
            "no_proxy": "*",
        }
        return ["env", *(f"{name}={value}" for name, value in environment.items()), *command]

    def run(self, *command: Word, input: str | None = None) -> str:
        return run(*self.command(*command), input=input)

    def kubectl(self, *arguments: Word, input: str | None = None) -> str:
        """Return what kubectl printed, or raise CommandError."""
        return self.run("kubectl", *arguments, input=input)

    @contextmanager
    def serve(self, program: Word, *arguments: Word) -> Iterator[Server]:
        """Run a program inside for the length of the block. It logs to `logs/` in `directory`."""
        log = self.directory / "logs" / f"{Path(program).name}.log"
        server = Server(*self.command(program, *arguments), log=log)
        try:
            yield server
        finally:
            server.stop()

    def fetch(self, url: str) -> str:
        """GET from inside. In a sandbox, Pod addresses and full Service names work there."""
        return self.run("curl", "--silent", "--show-error", "--fail-with-body", "--max-time", "30", url)

    def wait_for_crds(self) -> None:
        wait = ("wait", "--for=condition=Established", "crds", "--all")
        # kubectl fails at once on a CRD that has no conditions yet.
        for _ in range(50):
            with suppress(CommandError):
                self.kubectl(*wait)
                return
        self.kubectl(*wait)

    def create_namespace(self, name: str) -> None:
        """Create a namespace that admits Pods at once, which takes its default ServiceAccount."""
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        self.kubectl("create", "-f", "-", input=yaml.safe_dump(namespace))
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}
        # Unlike a create, this does not fail when the controller manager was quicker.
        self.kubectl("apply", "--server-side", "-n", name, "-f", "-", input=yaml.safe_dump(account))

    def service_account_token(self, namespace: str, name: str) -> str:
        return self.kubectl("create", "token", name, "-n", namespace, "--duration", "24h").strip()

    def service_account_kubeconfig(self, namespace: str, name: str) -> Path:
        """Write a kubeconfig that acts as an existing ServiceAccount, in its namespace."""
        config = yaml.safe_load(self.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": self.service_account_token(namespace, name)}
        config["contexts"][0]["context"]["namespace"] = namespace
        path = self.directory / f"{namespace}_{name}.kubeconfig"
        path.write_text(yaml.safe_dump(config))
        return path
