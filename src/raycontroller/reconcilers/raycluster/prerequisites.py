"""What a cluster's Pods need and we never remove, since it holds data or is the user's."""

from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS
from raycontroller.kube.errors import AlreadyExists, Conflict
from raycontroller.kube.objects import Key, Manifest, key_of
from raycontroller.kube.quantity import parse_quantity
from raycontroller.kube.resources import PERSISTENT_VOLUME_CLAIMS, SERVICE_ACCOUNTS
from raycontroller.manifests.auth import token_secret
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.storage import gcs_claim
from raycontroller.reconcilers.caches import OF_A_CLUSTER, token_secrets
from raycontroller.reconcilers.objects import RayObject, Secret
from raycontroller.reconcilers.raycluster.memory import Notes
from raycontroller.runtime.children import Child
from raycontroller.runtime.events import Recorder
from raycontroller.runtime.failures import Failure, attempt
from raycontroller.runtime.manager import Manager


def spare_secret_name(cluster: Cluster) -> str:
    """For when the usual name, which is the cluster's own, is taken by an unrelated Secret."""
    return f"{cluster.name}-token-{cluster.meta.uid[:8]}"


class Prerequisites:
    def __init__(self, manager: Manager, recorder: Recorder) -> None:
        self.secrets = token_secrets(manager)
        self.claims = manager.collection(PERSISTENT_VOLUME_CLAIMS, Child, OF_A_CLUSTER, needs=None)
        self._client = manager.client
        self._recorder = recorder

    async def ensure_token(self, owner: RayObject, cluster: Cluster, notes: Notes) -> Secret | None:
        """The Secret that holds the cluster's generated token.

        `notes.secret` is the one that its Pods started with. If that is lost, it comes back with its token.
        """
        if not cluster.generates_token:
            return None
        names = (cluster.token_secret, spare_secret_name(cluster))
        cached = [self.secrets.get(Key(owner.meta.namespace, name)) for name in names]
        if ours := next((secret for secret in cached if secret and owner.controls(secret)), None):
            notes.secret_name = ours.name
            return ours
        with attempt("Create", "Secret", names[0]):
            # The usual name may have come free, while Pods use the spare or its create got through unheard.
            for name in reversed(names) if notes.secret_name == names[1] else names:
                notes.secret_name = name
                known = notes.secret if notes.secret and notes.secret.name == name else None
                found = await self._create_secret(cluster.with_secret(name), known)
                # One without a controller is how KubeRay's users bring their own token.
                if found.token and (owner.controls(found) or found.meta.owner is None):
                    return found
        raise Failure("FailedToCreateSecret", "Create", f"Secrets {' and '.join(names)} are someone else's")

    async def ensure_claim(self, owner: RayObject, cluster: Cluster) -> None:
        wanted = gcs_claim(cluster)
        if wanted is None:
            return
        key = key_of(wanted)
        with attempt("Create", "PVC", key.name):
            await self.claims.sync()
            claim = self.claims.get(key) or await self.claims.fetch(key)
            if claim is None:
                await self.claims.create(wanted)
                self._recorder.normal(owner, "CreatedPVC", "Create", f"Created PVC {key.name}")
                return
            if not _is_usable(claim, owner):
                raise Failure(
                    "FailedToCreatePVC", "Create", f"PVC {key.name} is going away or is someone else's"
                )
            await self._adopt_claim(owner, claim, wanted)
        if field := _differing_field(claim.manifest["spec"], wanted["spec"]):
            message = f"PVC {key.name} exists with another {field}; edit it, or the cluster's storage options"
            raise Failure("FailedToCreatePVC", "Create", message)

    def has_claim(self, owner: RayObject, cluster: Cluster) -> bool:
        """Whether a new head would store its state on a claim that is the cluster's, or needs none."""
        wanted = gcs_claim(cluster)
        if wanted is None:
            return True
        claim = self.claims.get(key_of(wanted))
        return claim is not None and _is_usable(claim, owner)

    async def check_supplied(self, cluster: Cluster) -> None:
        """Names what the user must create before the head can start."""
        namespace, storage = cluster.meta.namespace, cluster.embedded_storage
        if cluster.spec.autoscaling and (account := cluster.own_service_account):
            with attempt("Read", "ServiceAccount", account):
                found = await self._client.find(SERVICE_ACCOUNTS, Key(namespace, account))
            if found is None:
                message = (
                    f"ServiceAccount {account}, which the head's template names, does not exist; create it"
                )
                raise Failure("AutoscalerServiceAccountNotFound", "Validate", message)
        if storage and storage.claim_name:
            with attempt("Read", "PVC", storage.claim_name):
                found = await self._client.find(PERSISTENT_VOLUME_CLAIMS, Key(namespace, storage.claim_name))
            if found is None:
                message = (
                    f"PVC {storage.claim_name}, which storage.claimName names, does not exist; create it"
                )
                raise Failure("FailedToCreatePVC", "Create", message)

    async def _create_secret(self, cluster: Cluster, known: Secret | None) -> Secret:
        """The new Secret, or the one that has its name."""
        wanted = token_secret(cluster, known.token if known else None)
        assert wanted
        if known and (found := await self.secrets.fetch(key_of(wanted))):
            return found
        try:
            return await self.secrets.create(wanted)
        except AlreadyExists as error:
            found = await self.secrets.fetch(key_of(wanted))
            if found is None or _is_about_to_go(found, cluster):
                raise Conflict(error.code, str(error)) from error
            return found

    async def _adopt_claim(self, owner: RayObject, claim: Child, wanted: Manifest) -> None:
        """`deletionPolicy` is carried out through the owner reference, so that has to follow it."""
        references = claim.manifest["metadata"].get("ownerReferences", [])
        others = [each for each in references if each["uid"] != owner.meta.uid]
        ours = wanted["metadata"].get("ownerReferences", [])
        if owner.controls(claim) != bool(ours) or claim.meta.labels.get(labels.CLUSTER) != owner.name:
            metadata = {"ownerReferences": others + ours, "labels": wanted["metadata"]["labels"]}
            await self.claims.patch(claim, {"metadata": metadata})


def _is_usable(claim: Child, owner: RayObject) -> bool:
    return not claim.deleting and (claim.meta.owner is None or owner.controls(claim))


def _is_about_to_go(secret: Secret, cluster: Cluster) -> bool:
    """Left by a deleted cluster of the same name, with nothing to hold it."""
    owner = secret.meta.owner
    if owner is None or owner.uid == cluster.meta.uid or secret.meta.finalizers:
        return False
    return (owner.kind, owner.name) == (RAY_CLUSTERS.kind, cluster.name)


def _differing_field(live: Manifest, wanted: Manifest) -> str | None:
    def size(spec: Manifest) -> object:
        return parse_quantity(spec["resources"]["requests"]["storage"])

    if size(live) != size(wanted):
        return "size"
    chosen = sorted(wanted.keys() & {"accessModes", "storageClassName"})
    return next((key for key in chosen if live.get(key) != wanted[key]), None)
