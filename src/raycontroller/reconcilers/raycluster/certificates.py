"""Has cert-manager issue a cluster's certificates, and keeps its Pods' addresses in them.

Nothing is removed when TLS is turned off: running Pods still mount the Secrets. It all goes with the cluster.
The Secrets carry no label of ours, so no cache holds a private key.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from raycontroller.api import labels
from raycontroller.informers.collection import BATCH_IN_FLIGHT
from raycontroller.informers.store import Change
from raycontroller.kube.errors import AlreadyExists, Conflict, NotFound
from raycontroller.kube.objects import Key, Manifest, key_of, parse_time
from raycontroller.kube.rehearsal import Memo
from raycontroller.kube.resources import CERTIFICATES, ISSUERS, PODS, SECRETS
from raycontroller.manifests import tls
from raycontroller.manifests.cluster import Cluster
from raycontroller.reconcilers.caches import OF_A_CLUSTER
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.runtime.children import Child, Children
from raycontroller.runtime.conditions import find_condition
from raycontroller.runtime.events import Recorder
from raycontroller.runtime.failures import Failure, attempt
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.tasks import together

PATIENCE = timedelta(seconds=30)
"""Issuing takes seconds, so only a longer wait is a fault."""

_EXPIRY_WARNING = timedelta(hours=24)
_FILES = ("tls.crt", "tls.key", "ca.crt")


@dataclass(frozen=True, slots=True)
class Issuance:
    """How far cert-manager is with one Certificate."""

    current: bool
    """Its Secret holds what it asks for now."""
    usable: bool
    """It is current, or is only being issued anew. A new Pod then waits for its own address by itself."""
    revision: int
    """How often it has been issued."""
    expires: datetime | None
    problem: str

    @classmethod
    def of(cls, certificate: Manifest, now: datetime) -> Issuance:
        status = certificate.get("status", {})
        ready: Manifest = next((each for each in status.get("conditions", ()) if each["type"] == "Ready"), {})
        is_fresh = ready.get("observedGeneration") == certificate["metadata"]["generation"]
        current = is_fresh and ready.get("status") == "True"
        expires = parse_time(status.get("notAfter"))
        revision = status.get("revision", 0)
        was_issued = bool(revision and expires and expires > now)
        # The reason for a failure is on the Issuing condition.
        issuing = find_condition(status, "Issuing")
        told = issuing.message if issuing else ready.get("message") if is_fresh else None
        return cls(current, current or was_issued, revision, expires, told or "check that cert-manager runs")


class _Wait(NamedTuple):
    revision: int
    """The last that cert-manager issued."""
    since: datetime


class Certificates:
    def __init__(self, manager: Manager, recorder: Recorder) -> None:
        self._issuers = Children(
            manager.collection(ISSUERS, Child, OF_A_CLUSTER, needs=None), recorder, updates=False
        )
        self._certificates = Children(
            manager.collection(CERTIFICATES, Child, OF_A_CLUSTER, needs=None), recorder
        )
        self.collections = [self._issuers.collection, self._certificates.collection]
        self._client, self._recorder = manager.client, recorder
        self._checked: Memo[bool] = Memo()
        """Certificates whose Secret was found whole and owned since they last changed."""
        self._waits: Memo[_Wait] = Memo()
        self._certificates.collection.store.subscribe(self._forget)

    async def provide(
        self, cluster: Cluster, observed: Observed, failures: list[Failure]
    ) -> tuple[bool, datetime | None]:
        """Whether Pods may be created, and when to look again if nothing changes."""
        wanted = [tls.authority_certificate(cluster)]
        for node_type, is_head in ((labels.HEAD, True), (labels.WORKER, False)):
            addresses = (pod.state.ip for pod in observed.pods if pod.state.ip and pod.is_head == is_head)
            wanted.append(tls.node_certificate(cluster, node_type, addresses))
        keys = [key_of(manifest) for manifest in wanted]

        # A refused update must not keep a running cluster from deleting Pods.
        with _noted(failures):
            await self._request(cluster, observed, wanted)
        is_usable = False
        with _noted(failures):
            _, *nodes = [await self._follow(key, observed, failures) for key in keys]
            # A node's certificate proves that the authority works.
            is_usable = all(nodes)
        due = (wait.since + PATIENCE for wait in map(self._waits.get, keys) if wait)
        return is_usable, min((moment for moment in due if moment > observed.now), default=None)

    async def _request(self, cluster: Cluster, observed: Observed, certificates: Sequence[Manifest]) -> None:
        try:
            await self._issuers.sync(observed.resource, tls.issuers(cluster))
            for certificate in certificates:
                if not self._certificates.collection.get(key_of(certificate)):
                    await self._prepare_secret(certificate)
            await self._certificates.sync(observed.resource, certificates)
        except Failure as failure:
            if isinstance(failure.__cause__, NotFound):
                message = f"spec.tlsOptions needs {ISSUERS.api_version}; install cert-manager"
                raise Failure(failure.reason, failure.action, message) from failure
            raise

    async def _prepare_secret(self, certificate: Manifest) -> None:
        """Gives the key an owner before it exists, since the cluster may be gone before our next pass."""
        secret = tls.empty_secret(certificate)
        key = key_of(secret)
        with attempt("Create", "Secret", key.name), suppress(AlreadyExists):
            if await self._client.find(SECRETS, key) is None:
                await self._client.create(SECRETS, secret)

    async def _follow(self, key: Key, observed: Observed, failures: list[Failure]) -> bool:
        """Whether the Certificate is usable."""
        cached = self._certificates.collection.get(key)
        if cached is None or cached.deleting or not observed.resource.controls(cached):
            return False
        manifest, now = cached.manifest, observed.now
        issuance = Issuance.of(manifest, now)
        if issuance.expires and issuance.expires - now < _EXPIRY_WARNING:
            note = f"Certificate {key.name} ends at {manifest['status']['notAfter']}, and was not renewed"
            self._recorder.warning(observed.resource, "MTLSCertificateExpiringSoon", "Validate", note)
        wait = self._waits.get(key)
        if not issuance.current:
            # While addresses keep coming it is never current, though cert-manager issues one after another.
            if wait is None or wait.revision != issuance.revision:
                wait = self._waits[key] = _Wait(issuance.revision, now)
            if now - wait.since >= PATIENCE:
                message = f"Certificate {key.name} is not issued: {issuance.problem}"
                failures.append(Failure("MTLSCertsNotReady", "Create", message))
            return issuance.usable

        self._waits.forget(key)
        if wait and not observed.pods:
            self._recorder.normal(observed.resource, "MTLSPKIReady", "Create", f"Issued {key.name}")
        if not self._checked.get(key):
            await self._adopt_secret(manifest, observed.resource.meta.uid)
            self._checked[key] = True
        listed = set(manifest["spec"].get("ipAddresses", ()))
        waiting = [pod for pod in observed.pods if pod.state.ip in listed and _waits_unprompted(pod)]
        await together(map(self._prompt_kubelet, waiting), at_once=BATCH_IN_FLIGHT)
        return True

    async def _adopt_secret(self, certificate: Manifest, cluster_uid: str) -> None:
        """Makes the Certificate its owner, in the cluster's place. By default cert-manager sets none."""
        metadata = certificate["metadata"]
        key = Key(metadata["namespace"], certificate["spec"]["secretName"])
        with attempt("Update", "Secret", key.name):
            secret = await self._client.get(SECRETS, key)
            if missing := [name for name in _FILES if not secret.get("data", {}).get(name)]:
                raise Failure("MTLSCertsNotReady", "Read", f"Secret {key.name} lacks {', '.join(missing)}")
            owners = secret["metadata"].get("ownerReferences", [])
            if all(owner["uid"] != metadata["uid"] for owner in owners):
                kind = {"apiVersion": CERTIFICATES.api_version, "kind": CERTIFICATES.kind}
                secret["metadata"]["ownerReferences"] = [
                    *(owner for owner in owners if owner["uid"] != cluster_uid),
                    {**kind, "name": metadata["name"], "uid": metadata["uid"]},
                ]
                await self._client.replace(SECRETS, secret)

    async def _prompt_kubelet(self, pod: Pod) -> None:
        """It refreshes a Pod's Secret volumes about once a minute, or at once when the Pod changes."""
        # Unguarded by a version, which the kubelet keeps changing for a starting Pod.
        patch = {"metadata": {"uid": pod.meta.uid, "annotations": {labels.CERTIFIED_ADDRESS: pod.state.ip}}}
        with attempt("Update", "Pod", pod.name), suppress(NotFound, Conflict):
            await self._client.patch(PODS, pod.key, patch)

    def _forget(self, change: Change[Child]) -> None:
        if change.old and not change.routine:
            self._checked.forget(change.old.key)
        if change.old and not change.new:
            self._waits.forget(change.old.key)


@contextmanager
def _noted(failures: list[Failure]) -> Iterator[None]:
    """Lets the pass go on after a Failure, which is reported under one reason whatever its kind."""
    try:
        yield
    except Failure as failure:
        failures.append(Failure("MTLSFailedToReconcile", failure.action, failure.message))


def _waits_unprompted(pod: Pod) -> bool:
    is_starting = not (pod.state.running or pod.state.death or pod.deleting)
    return is_starting and pod.meta.annotations.get(labels.CERTIFIED_ADDRESS) != pod.state.ip
