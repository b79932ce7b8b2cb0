"""Gives all cases to one operator on a fresh API server, in a network namespace that has no way out."""

import asyncio
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import aclosing, redirect_stdout
from pathlib import Path

import uvloop

from e2e.bench.contenders import Process
from e2e.bench.simulated.enclosure import enclosed, furnish
from e2e.compare.cases import Case, create_case
from e2e.compare.chance import without_later_ticks
from e2e.compare.differences import Outcome
from e2e.compare.stand_ins import approve_foreign_objects, ready_pods
from e2e.sandbox.control_plane import ControlPlane
from e2e.sandbox.images import CHECKOUT
from e2e.sandbox.processes import SandboxError, Word
from raycontroller.api.gates import Gate
from raycontroller.insight.kinds import RAY_KINDS
from raycontroller.kube import resources
from raycontroller.kube.client import Client, Scope
from raycontroller.kube.credentials import Credentials
from raycontroller.kube.objects import Manifest
from raycontroller.manifests.scheduling import coscheduling, volcano
from tests.integration.reconcilers.world import definition_of

_FOREIGN_KINDS = (
    coscheduling.POD_GROUPS,
    resources.CERTIFICATES,
    resources.GATEWAYS,
    resources.HTTP_ROUTES,
    resources.ISSUERS,
    volcano.POD_GROUPS,
)
_KINDS = (
    *RAY_KINDS.values(),
    *_FOREIGN_KINDS,
    resources.CONFIG_MAPS,
    resources.INGRESSES,
    resources.JOBS,
    resources.NETWORK_POLICIES,
    resources.PERSISTENT_VOLUME_CLAIMS,
    resources.POD_DISRUPTION_BUDGETS,
    resources.PODS,
    resources.ROLE_BINDINGS,
    resources.ROLES,
    resources.SECRETS,
    resources.SERVICE_ACCOUNTS,
    resources.SERVICES,
)
# The other two need a newer Kubernetes.
_GATES = [gate for gate in Gate if gate not in (Gate.KUBERNETES_WAS, Gate.SIDECAR_SUBMITTER_RESTART)]
_OPERATOR_FLAGS = (
    "--enable-leader-election=false",
    "--metrics-addr=0",
    "--health-probe-bind-address=0",
    f"--feature-gates={','.join(f'{gate}=true' for gate in _GATES)}",
)
# These refuse a Pod for naming something that only its owner's cluster has.
_SERVER_FLAGS = ("--disable-admission-plugins=Priority,RuntimeClass,ServiceAccount",)

# KubeRay polls Ray every 3 s, and Go keeps /etc/hosts for 5 s.
_QUIET_SECONDS = 30
_START_SECONDS = 90
"""How long an operator may take to make its first change."""
_MOST_SECONDS = 600


def run_apart(command: Sequence[Word], cases: Sequence[Case]) -> dict[str, Outcome]:
    """The outcome of each file."""
    if os.geteuid() != 0:
        raise SandboxError("The operators run in a network namespace, which needs root. Use sudo.")
    inside = enclosed("env", "TZ=UTC", sys.executable, "-m", __name__, *command)
    result = subprocess.run(inside, input=json.dumps(cases), stdout=subprocess.PIPE, text=True, cwd=CHECKOUT)
    if result.returncode:
        raise SandboxError(f"The run of {Path(command[0]).name} failed.")
    return json.loads(result.stdout)


def _inside(command: Sequence[str], cases: Sequence[Case]) -> dict[str, Outcome]:
    furnish()
    with ControlPlane(apiserver_flags=_SERVER_FLAGS) as plane:
        foreign = "\n".join(json.dumps(definition_of(kind)) for kind in _FOREIGN_KINDS)
        plane.kubectl("create", "-f", "-", input=foreign)
        plane.kubectl("create", "-k", CHECKOUT / "config" / "crd")
        plane.wait_for_crds()
        return uvloop.run(_collect(plane, command, cases))


async def _collect(plane: ControlPlane, command: Sequence[str], cases: Sequence[Case]) -> dict[str, Outcome]:
    client = Client(Credentials(plane.kubeconfig))
    async with aclosing(client):
        refusals = [await create_case(client, case) for case in cases]
        async with ready_pods(client, plane.directory):
            server = plane.launch(*command, f"--kubeconfig={plane.kubeconfig}", *_OPERATOR_FLAGS)
            await _settle(client, Process(server))
            server.stop()
        objects, events = await _list(client, _KINDS), await _list(client, [resources.EVENTS])
    return {
        case.file: Outcome(
            objects=objects[case.namespace],
            warnings=[each for each in events[case.namespace] if each["type"] == "Warning"],
            faults=case.faults + refused,
        )
        for case, refused in zip(cases, refusals, strict=True)
    }


async def _settle(client: Client, operator: Process) -> None:
    """Returns once nothing but statuses has changed for a while."""
    last, start = await _versions(client), time.monotonic()
    settled_at = start + _START_SECONDS
    while time.monotonic() < start + _MOST_SECONDS:
        await asyncio.sleep(2)
        operator.require_alive()
        await approve_foreign_objects(client)
        if (now := await _versions(client)) != last:
            last, settled_at = now, time.monotonic() + _QUIET_SECONDS
        elif time.monotonic() > settled_at:
            return
    raise SandboxError(f"The objects still change after {_MOST_SECONDS} s.")


async def _versions(client: Client) -> Manifest:
    listed = await _list(client, _KINDS, metadata_only=True)
    return {
        metadata["uid"]: [metadata.get(key) for key in ("generation", "labels", "finalizers")]
        for items in listed.values()
        for metadata in (item["metadata"] for item in without_later_ticks(items))
    }


async def _list(
    client: Client, kinds: Sequence[resources.Resource], *, metadata_only: bool = False
) -> dict[str, list[Manifest]]:
    """By namespace."""
    found = defaultdict(list)
    for kind in kinds:
        async for page in client.pages(Scope(kind), metadata_only=metadata_only):
            for item in page["items"]:
                item["metadata"].pop("managedFields", None)
                found[item["metadata"]["namespace"]].append(item)
    return found


if __name__ == "__main__":
    try:
        with redirect_stdout(sys.stderr):
            outcomes = _inside(sys.argv[1:], [Case(*each) for each in json.load(sys.stdin)])
        print(json.dumps(outcomes))
    except SandboxError as error:
        sys.exit(str(error))
