"""What lifecycles are made of: things that happen, and the goal at which each has had its effect."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from e2e.faults.mirror import History, owner_of
from e2e.faults.nodes import Nodes
from e2e.faults.wire import Wire
from raycontroller.api import labels
from raycontroller.api.resources import RAY_CLUSTERS, RAY_CRON_JOBS, RAY_JOBS, RAY_SERVICES
from raycontroller.insight.kinds import RAY_KINDS
from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import PODS, Resource
from tests.integration.reconcilers.raycronjob.conftest import Cron
from tests.integration.reconcilers.world import World, condition, label, name_of

NAME = "demo"


@dataclass(frozen=True)
class Scene:
    world: World
    history: History
    wire: Wire
    nodes: Nodes
    cron: Cron
    tick: Callable[[], Awaitable[None]]
    """Lets a moment pass. Pods start and operators are replaced only while this is called."""

    async def until(self, is_so: Callable[[], object]) -> None:
        while not is_so():
            await self.tick()


type Act = Callable[[Scene], Awaitable[object]]
type Goal = Callable[[History], object]


@dataclass(frozen=True)
class Step:
    name: str
    act: Act
    goal: Goal
    runs: int = 0
    """How many more jobs Ray may start."""
    applies: Manifest | None = None


@dataclass(frozen=True)
class Lifecycle:
    name: str
    body: Sequence[Step]
    needs: Sequence[Resource] = ()
    """Other systems' kinds."""
    blur: Callable[[Manifest], Manifest] = lambda manifest: manifest
    """Takes out of an object what may differ from the recording."""

    @property
    def steps(self) -> list[Step]:
        return [*self.body, Step("delete", _delete_all, _nothing_is_left)]


def resource_of(manifest: Manifest) -> Resource:
    return RAY_KINDS[manifest["kind"]]


def own_pods(history: History, role: str | None = None) -> list[Manifest]:
    return [pod for pod in history.of(PODS) if owner_of(pod) and role in (None, label(pod, labels.NODE_TYPE))]


# Acts


async def apply(scene: Scene, manifest: Manifest) -> None:
    resource, name = resource_of(manifest), name_of(manifest)
    if await scene.world.find(resource, name):
        await scene.world.set(resource, name, "/spec", manifest["spec"])
    else:
        await scene.world.create(resource, manifest)
    scene.history.stir()


def applying(name: str, manifest: Manifest, goal: Goal | None = None, *, runs: int = 0) -> Step:
    return Step(name, lambda scene: apply(scene, manifest), goal or usual_goal(manifest), runs, manifest)


def recreating(manifest: Manifest, *, runs: int = 0) -> Step:
    """The namesake comes at once, while its predecessor's children are still there."""

    async def act(scene: Scene) -> None:
        await scene.world.delete(resource_of(manifest), NAME)
        await scene.until(lambda: not scene.history.find(resource_of(manifest), NAME))
        await scene.world.create(resource_of(manifest), manifest)

    return Step("recreate", act, usual_goal(manifest), runs)


def ending_jobs(status: str) -> Act:
    async def act(scene: Scene) -> None:
        for ray in scene.nodes.rays.values():
            for job_id, job in ray.jobs.known.items():
                if job["status"] == "RUNNING":
                    ray.jobs.end(job_id, status)

    return act


def crashing(role: str) -> Act:
    return lambda scene: scene.world.crash(own_pods(scene.history, role)[0])


def naming_pending_cluster(annotation: str) -> Act:
    async def act(scene: Scene) -> None:
        pending = scene.history.find(RAY_SERVICES, NAME)["status"]["pendingServiceStatus"]["rayClusterName"]
        await scene.world.patch(RAY_SERVICES, NAME, {"metadata": {"annotations": {annotation: pending}}})

    return act


async def restart_ray(scene: Scene) -> None:
    for ray in scene.nodes.rays.values():
        ray.dashboard.restart()


async def autoscale_down(scene: Scene) -> None:
    """As Ray's autoscaler does it."""
    (group,) = scene.history.find(RAY_CLUSTERS, NAME)["spec"]["workerGroupSpecs"]
    idle = {"workersToDelete": [name_of(own_pods(scene.history, labels.WORKER)[0])]}
    smaller = group | {"replicas": group["replicas"] - 1, "scaleStrategy": idle}
    await scene.world.set(RAY_CLUSTERS, NAME, "/spec/workerGroupSpecs/0", smaller)


async def _delete_all(scene: Scene) -> None:
    for resource in RAY_KINDS.values():
        for each in scene.history.of(resource):
            if not owner_of(each):
                await scene.world.delete(resource, name_of(each))


# Goals


def both(*goals: Goal) -> Goal:
    return lambda history: all(goal(history) for goal in goals)


def exactly(count: int, resource: Resource) -> Goal:
    return lambda history: len(history.of(resource)) == count


def shows(resource: Resource, type_: str, says: str = "", *, status: str = "True", name: str = NAME) -> Goal:
    """A condition about the current generation, which has `says` in its reason or message."""

    def goal(history: History) -> bool:
        found = history.find(resource, name)
        stated = condition(found, type_) if found else {}
        return (
            stated.get("status") == status
            and stated.get("observedGeneration") == found["metadata"]["generation"]
            and says in f"{stated['reason']} {stated.get('message', '')}"
        )

    return goal


def jobs_are(*statuses: str, failed: int = 0) -> Goal:
    """Of all RayJobs: Ray's word for those that run, and otherwise their state."""

    def word(status: Manifest) -> str:
        state = status.get("jobDeploymentStatus", "")
        return status.get("jobStatus", "") if state == "Running" else state

    def goal(history: History) -> bool:
        found = [each.get("status", {}) for each in history.of(RAY_JOBS)]
        has_failed = sum(each.get("failed", 0) for each in found)
        return sorted(map(word, found)) == sorted(statuses) and has_failed == failed

    return goal


def cluster_is_whole(history: History) -> bool:
    (cluster,), pods = history.of(RAY_CLUSTERS), own_pods(history)
    status, keeps_pods = cluster["status"], "upgradeStrategy" not in cluster["spec"]
    return (
        len(pods) == status.get("desiredWorkerReplicas", 0) + 1
        and all(pod["status"]["phase"] == "Running" for pod in pods)
        and (keeps_pods or not status.get("outdatedPods"))
    )


def _all_pods_take_requests(history: History) -> bool:
    return history.find(RAY_SERVICES, NAME)["status"].get("numServeEndpoints") == len(own_pods(history))


def _nothing_is_left(history: History) -> bool:
    return all(each["kind"] == PODS.kind and not owner_of(each) for each in history.objects.values())


SERVES = both(
    shows(RAY_SERVICES, "Ready"),
    shows(RAY_SERVICES, "UpgradeInProgress", status="False"),
    exactly(1, RAY_CLUSTERS),
    _all_pods_take_requests,
)


def usual_goal(manifest: Manifest) -> Goal:
    resource, is_suspended = resource_of(manifest), manifest["spec"].get("suspend")
    if resource == RAY_CRON_JOBS:
        return shows(resource, "Ready", status="False" if is_suspended else "True")
    if is_suspended:
        type_ = "RayClusterSuspended" if resource == RAY_CLUSTERS else "Suspended"
        return both(shows(resource, type_), lambda history: not own_pods(history))
    if resource == RAY_CLUSTERS:
        return both(shows(resource, "Ready", name=name_of(manifest)), cluster_is_whole)
    return jobs_are("RUNNING") if resource == RAY_JOBS else SERVES
