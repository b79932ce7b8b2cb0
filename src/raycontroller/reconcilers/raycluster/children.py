"""A cluster's children that always follow its spec: Services, RBAC, the Ingress, budgets and policies."""

from collections.abc import Awaitable, Collection, Mapping, Sequence
from typing import Any

from raycontroller.api import labels
from raycontroller.api.gates import Gate
from raycontroller.kube import resources
from raycontroller.kube.objects import Manifest, key_of
from raycontroller.kube.resources import Resource
from raycontroller.manifests import rbac, services
from raycontroller.manifests.budgets import disruption_budgets
from raycontroller.manifests.cluster import Cluster
from raycontroller.manifests.ingress import ingress, route
from raycontroller.manifests.metadata import APP_LABELS
from raycontroller.manifests.network import network_policies
from raycontroller.reconcilers.caches import OF_A_CLUSTER, cluster_services
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Pod
from raycontroller.reconcilers.raycluster.hold import Hold
from raycontroller.reconcilers.surroundings import is_openshift
from raycontroller.runtime.children import Child, Children, needs_new_service
from raycontroller.runtime.events import Recorder
from raycontroller.runtime.failures import Failure, noting
from raycontroller.runtime.manager import Manager
from raycontroller.runtime.tasks import together
from raycontroller.settings import Settings

type Wanted = Mapping[Resource, Sequence[Manifest]]


def wanted_children(cluster: Cluster, *, as_route: bool) -> Wanted:
    """Raises InvalidSpec."""
    by_kind: dict[Resource, list[Manifest | None]] = {
        resources.SERVICES: [
            services.head_service(cluster),
            services.headless_service(cluster),
            services.serve_service(cluster),
        ],
        resources.SERVICE_ACCOUNTS: [rbac.service_account(cluster)],
        resources.ROLES: [rbac.role(cluster)],
        resources.ROLE_BINDINGS: [rbac.role_binding(cluster)],
        resources.INGRESSES: [None if as_route else ingress(cluster)],
        resources.ROUTES: [route(cluster) if as_route else None],
        resources.POD_DISRUPTION_BUDGETS: [*disruption_budgets(cluster)],
        resources.NETWORK_POLICIES: [*network_policies(cluster)],
    }
    return {kind: wanted for kind, built in by_kind.items() if (wanted := list(filter(None, built)))}


class ClusterChildren:
    def __init__(self, manager: Manager, settings: Settings, recorder: Recorder) -> None:
        def optional(resource: Resource, **options: Any) -> Children:
            collection = manager.collection(resource, Child, OF_A_CLUSTER, needs=None)
            return Children(collection, recorder, inherited=_is_kuberays, **options)

        on_openshift = is_openshift(manager)
        self.as_route = on_openshift and not settings.use_ingress_on_openshift
        # KubeRay's role may update neither bindings nor accounts, and a binding's role is immutable anyway.
        self._bindings = optional(
            resources.ROLE_BINDINGS, updates=False, must_recreate=_binds_differently, users_may_supply=True
        )
        self._services = Children(cluster_services(manager), recorder, must_recreate=needs_new_service)
        self.kinds = [
            self._services,
            optional(resources.SERVICE_ACCOUNTS, updates=False, users_may_supply=True),
            self._bindings,
            optional(resources.ROLES, users_may_supply=True),
            optional(resources.INGRESSES),
            optional(resources.POD_DISRUPTION_BUDGETS),
            *([optional(resources.ROUTES)] if on_openshift else []),
        ]
        self._policies = optional(resources.NETWORK_POLICIES, collision_reason="NetworkPolicyNameCollision")
        if Gate.RAY_CLUSTER_NETWORK_POLICY in settings.gates:
            self.kinds.append(self._policies)

    def are_protecting(self, owner: RayObject, wanted: Wanted) -> bool:
        """Whether a new Pod would start behind its NetworkPolicy, or needs none."""
        found = (
            self._policies.collection.get(key_of(each)) for each in wanted.get(resources.NETWORK_POLICIES, ())
        )
        return all(policy and owner.controls(policy) and not policy.deleting for policy in found)

    async def sync(
        self, owner: RayObject, wanted: Wanted, pods: Collection[Pod], failures: list[Failure]
    ) -> None:
        """A kind that fails holds up no other."""

        def step(kind: Children, each: Sequence[Manifest]) -> Awaitable[None]:
            if kind is self._services and (held := Hold.of(owner).service):
                others = [service for service in each if key_of(service).name != held]
                return kind.sync(owner, others, keep=lambda service: service.name == held)
            if kind is not self._policies or not each:
                return kind.sync(owner, each)
            # A removed group's Pods run on while they drain.
            groups = {pod.meta.labels.get(labels.GROUP) for pod in pods}
            return kind.sync(owner, each, keep=lambda policy: policy.meta.labels.get(labels.GROUP) in groups)

        work = {kind: wanted.get(kind.collection.resource, ()) for kind in self.kinds}
        work = {kind: each for kind, each in work.items() if not kind.is_settled(owner, each)}
        # The server checks a binding against its Role, so that has to exist.
        bindings = work.pop(self._bindings, None)
        await together(noting(step(kind, each), failures) for kind, each in work.items())
        if bindings is not None:
            await noting(self._bindings.sync(owner, bindings), failures)


def _is_kuberays(child: Child) -> bool:
    return child.meta.labels.get(labels.APP_CREATED_BY) == APP_LABELS[labels.APP_CREATED_BY]


def _binds_differently(live: Manifest, wanted: Manifest) -> bool:
    def binding(manifest: Manifest) -> object:
        subjects = [
            (each["kind"], each["name"], each.get("namespace")) for each in manifest.get("subjects", ())
        ]
        return manifest["roleRef"]["kind"], manifest["roleRef"]["name"], subjects

    return binding(live) != binding(wanted)
