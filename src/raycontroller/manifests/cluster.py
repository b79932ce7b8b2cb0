"""A valid RayCluster, and the facts about it that several builders and reconcilers need."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from raycontroller.api import labels
from raycontroller.api.raycluster import GcsStorage, HeadGroupSpec, RayClusterSpec
from raycontroller.api.resources import RAY_CLUSTERS, RAY_JOBS, RAY_SERVICES
from raycontroller.api.service_names import head_service_name
from raycontroller.api.validation.cluster import salvage_cluster_spec
from raycontroller.kube.objects import Manifest, Meta
from raycontroller.manifests import ports
from raycontroller.manifests.containers import find_variable, literal, variable
from raycontroller.manifests.names import clip_name
from raycontroller.settings import Settings

AUTH_MODE = "RAY_AUTH_MODE"
AUTH_TOKEN = "RAY_AUTH_TOKEN"
AUTH_TOKEN_PATH = "RAY_AUTH_TOKEN_PATH"
KUBERNETES_TOKENS = "RAY_ENABLE_K8S_TOKEN_AUTH"
REDIS_ADDRESS = "RAY_REDIS_ADDRESS"
STORAGE_NAMESPACE = "RAY_external_storage_namespace"


@dataclass(frozen=True)
class Cluster:
    meta: Meta
    spec: RayClusterSpec
    settings: Settings
    generated_secret: str | None = None
    """Names the generated Secret when someone else's has the usual name."""
    hashes: dict[str | None, str] = field(default_factory=dict, init=False, compare=False, repr=False)
    """What `template_hash` has worked out, by the name of the worker group."""

    @classmethod
    def salvage(cls, meta: Meta, stored_spec: Manifest, settings: Settings) -> Self | None:
        """Builds one even from a spec that breaks a rule. None if the spec cannot be read at all."""
        spec = salvage_cluster_spec(stored_spec)
        return cls(meta, spec, settings) if spec else None

    def with_secret(self, name: str | None) -> Self:
        """With its generated Secret under `name`. It copies only if it must, as a copy caches nothing."""
        return self if name in (None, self.token_secret) else replace(self, generated_secret=name)

    @property
    def name(self) -> str:
        return self.meta.name

    @property
    def head(self) -> HeadGroupSpec:
        return self.spec.head_group_spec

    @cached_property
    def creator(self) -> str:
        """The kind of resource that the user wrote."""
        kind = self.meta.labels.get(labels.ORIGINATED_FROM_CRD, "")
        return kind if kind in (RAY_JOBS.kind, RAY_SERVICES.kind) else RAY_CLUSTERS.kind

    @property
    def serves(self) -> bool:
        return self.creator == RAY_SERVICES.kind

    def is_annotated(self, key: str) -> bool:
        return self.meta.annotations.get(key, "").lower() == "true"

    def head_variable(self, name: str) -> Manifest | None:
        """The entry that the head's template has for the Ray container."""
        return find_variable(self.head.ray_container.get("env", ()), name)

    def _default_variable(self, name: str) -> Manifest | None:
        return find_variable(self.settings.default_container_envs, name)

    # Addresses

    @cached_property
    def head_service_name(self) -> str:
        return (self.head.head_service or {}).get("metadata", {}).get("name") or head_service_name(self.name)

    @cached_property
    def fqdn(self) -> str:
        return f"{self.head_service_name}.{self.meta.namespace}.svc.{self.settings.cluster_domain}"

    @cached_property
    def gcs_port(self) -> int:
        return ports.GCS.of(self.head)

    @cached_property
    def dashboard_port(self) -> int:
        """The dashboard's port on the head Service."""
        return int(ports.dashboard_service_port(self.head)["port"])

    @cached_property
    def dashboard_target_port(self) -> int:
        """The port of the head Pod that `dashboard_port` leads to."""
        target = ports.dashboard_service_port(self.head)["targetPort"]
        declared = (port for each in self.head.pod_spec["containers"] for port in each.get("ports", ()))
        named = {port.get("name"): port["containerPort"] for port in declared}
        return target if isinstance(target, int) else named.get(str(target), ports.DASHBOARD.of(self.head))

    # Fault tolerance

    @cached_property
    def fault_tolerant(self) -> bool:
        return self.spec.gcs_fault_tolerance_options is not None or self.is_annotated(labels.FT_ENABLED)

    @cached_property
    def embedded_storage(self) -> GcsStorage | None:
        options = self.spec.gcs_fault_tolerance_options
        return (options.storage or GcsStorage()) if options and options.backend == "rocksdb" else None

    @cached_property
    def gcs_claim_name(self) -> str:
        return (self.embedded_storage or GcsStorage()).claim_name or f"{self.name}-gcs-pvc"

    @cached_property
    def uses_redis(self) -> bool:
        return self.fault_tolerant and self.embedded_storage is None

    @cached_property
    def storage_namespace(self) -> str | None:
        """The head's namespace in Redis. None without Redis, or if only the kubelet can tell it."""
        if not self.uses_redis:
            return None
        if entry := self.head_variable(STORAGE_NAMESPACE):
            return literal(entry)
        options = self.spec.gcs_fault_tolerance_options
        annotated = self.meta.annotations.get(labels.EXTERNAL_STORAGE_NAMESPACE)
        return (options.external_storage_namespace if options else None) or annotated or self.meta.uid

    @cached_property
    def redis_address(self) -> str | None:
        """None without Redis, or if only the kubelet can tell it. It may hold a password."""
        if not self.uses_redis:
            return None
        options = self.spec.gcs_fault_tolerance_options
        if options and options.redis_address:
            return literal(variable(REDIS_ADDRESS, options.redis_address))
        return literal(self.head_variable(REDIS_ADDRESS) or self._default_variable(REDIS_ADDRESS))

    # Identity. The head decides on authentication, since every other container must match it.

    @cached_property
    def auth_mode_variable(self) -> Manifest | None:
        """None leaves the mode to Ray."""
        mode = self.spec.auth_options.mode
        chosen = variable(AUTH_MODE, mode) if mode else self._default_variable(AUTH_MODE)
        return self.head_variable(AUTH_MODE) or chosen

    @cached_property
    def auth_disabled(self) -> bool:
        return (literal(self.auth_mode_variable) or "").lower() == "disabled"

    @cached_property
    def spec_chooses_token(self) -> bool:
        """If so, a token in `envFrom` or in the operator's defaults does not count."""
        return self.spec.auth_options.mode == "token" or bool(self.spec.auth_options.secret_name)

    @cached_property
    def own_token_variable(self) -> Manifest | None:
        """The user's token or token file, in the order in which Ray looks."""
        written = self.head_variable(AUTH_TOKEN) or self.head_variable(AUTH_TOKEN_PATH)
        if written or self.spec_chooses_token:
            return written
        return self._default_variable(AUTH_TOKEN) or self._default_variable(AUTH_TOKEN_PATH)

    @cached_property
    def template_uses_kubernetes_tokens(self) -> bool:
        """Ray reads a service account's token only if it has no other, so ours would hide it."""
        is_on = (literal(self.head_variable(KUBERNETES_TOKENS)) or "").lower() in ("true", "1")
        return is_on and not (self.spec_chooses_token or self.own_token_variable)

    @cached_property
    def generates_token(self) -> bool:
        options = self.spec.auth_options
        supplied = options.secret_name or options.enable_k8s_token_auth or self.own_token_variable
        return not (supplied or self.template_uses_kubernetes_tokens or self.auth_disabled)

    @cached_property
    def token_secret(self) -> str:
        """The name of the Secret that holds the token."""
        return self.spec.auth_options.secret_name or self.generated_secret or clip_name(self.name)

    @cached_property
    def own_service_account(self) -> str | None:
        """The account that the head's template names."""
        return self.head.pod_spec.get("serviceAccountName") or self.head.pod_spec.get("serviceAccount")

    @cached_property
    def service_account_name(self) -> str:
        """The account of an autoscaling head."""
        return self.own_service_account or clip_name(self.name)
