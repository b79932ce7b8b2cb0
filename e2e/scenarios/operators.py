"""KubeRay and this operator as processes in a sandbox, both under KubeRay's CRDs and role."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from e2e.bench.contenders import command
from e2e.namespace import wait_until
from e2e.sandbox.deployment import OPERATOR_NAME, OPERATOR_NAMESPACE
from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.processes import SandboxError, tail
from e2e.sandbox.sandbox import Sandbox
from raycontroller.api.labels import LEASE_NAME

BINARY, SOURCE = "KUBERAY_BINARY", "KUBERAY_CHECKOUT"


def peer_paths() -> tuple[Path, Path]:
    """KubeRay's operator, and the folder of its manifests."""
    if not (os.environ.get(BINARY) and os.environ.get(SOURCE)):
        raise SandboxError(f"Set {BINARY} to KubeRay's operator, and {SOURCE} to a checkout of its source.")
    return Path(os.environ[BINARY]).resolve(), Path(os.environ[SOURCE], "ray-operator", "config").resolve()


class Operators:
    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self._ports = sandbox, count(18080)
        self._peer, config = peer_paths()
        system = ("--namespace", OPERATOR_NAMESPACE)
        account = f"--serviceaccount={OPERATOR_NAMESPACE}:{OPERATOR_NAME}"
        election = f"{OPERATOR_NAME}-leader-election"
        sandbox.create_namespace(OPERATOR_NAMESPACE)
        sandbox.kubectl("apply", "--server-side", "-f", config / "crd" / "bases")
        for name in ("role", "leader_election_role", "service_account"):
            sandbox.kubectl("apply", *system, "-f", config / "rbac" / f"{name}.yaml")
        sandbox.kubectl(
            "create", "clusterrolebinding", OPERATOR_NAME, "--clusterrole", OPERATOR_NAME, account
        )
        sandbox.kubectl("create", "rolebinding", election, *system, "--role", election, account)
        sandbox.wait_for_crds()
        self._kubeconfig = sandbox.service_account_kubeconfig(OPERATOR_NAMESPACE, OPERATOR_NAME)

    @contextmanager
    def running(
        self, contender: str, *more_flags: str, only: str = "", stands_by: bool = False
    ) -> Iterator[Path]:
        """Gives its log. It leads for the length of the block, unless it has `only` some namespaces,
        or `stands_by` while another leads.
        """
        flags = [
            f"--kubeconfig={self._kubeconfig}",
            f"--metrics-addr=127.0.0.1:{next(self._ports)}",
            f"--health-probe-bind-address=127.0.0.1:{next(self._ports)}",
            f"--leader-election-namespace={OPERATOR_NAMESPACE}",
            *([f"--watch-namespace={only}", "--enable-leader-election=false"] if only else []),
            *more_flags,
        ]
        last = self._leader()
        with self._sandbox.serve(*command(contender, self._peer), *flags) as server:
            try:
                if not (only or stands_by):
                    wait_until(f"{contender} leads", lambda: self._leader() not in ("", last))
                yield server.log
                assert server.process.poll() is None, f"{contender} has exited"
            finally:
                print(f"--- {contender}\n{tail(server.log)}")

    def upgrade_crds(self) -> None:
        self._sandbox.kubectl(
            "apply", "--server-side", "--force-conflicts", "-k", CHECKOUT / "config" / "crd"
        )
        self._sandbox.wait_for_crds()

    def _leader(self) -> str:
        lease = ("lease", LEASE_NAME, "--namespace", OPERATOR_NAMESPACE, "--ignore-not-found")
        return self._sandbox.kubectl("get", *lease, "-o", "jsonpath={.spec.holderIdentity}")
