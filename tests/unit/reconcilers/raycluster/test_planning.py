"""The planner against a model of the cluster, in which Pods start and go in any order."""

import random
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from raycontroller.api import labels
from raycontroller.api.gates import DEFAULT_GATES, Gate
from raycontroller.api.raycluster import WorkerGroupSpec
from raycontroller.kube.objects import Owner
from raycontroller.manifests.hashes import TEMPLATE_HASH, template_hash
from raycontroller.reconcilers.objects import RayObject
from raycontroller.reconcilers.pods import Death, Pod, PodState
from raycontroller.reconcilers.raycluster.blueprint import Blueprint
from raycontroller.reconcilers.raycluster.history import History
from raycontroller.reconcilers.raycluster.observed import Observed
from raycontroller.reconcilers.raycluster.planning import PODS_PER_PASS, PROBES_PER_PASS, plan_pods
from raycontroller.settings import Settings
from tests.specs import head_group, ray_cluster, stored, worker_group

NOW = datetime(2026, 1, 1, tzinfo=UTC)
READY = PodState(running=True, ready=True)
NEW = {"image": "new"}


class Model:
    def __init__(self, settings=None, **spec):
        self.pods, self.history, self.now = {}, History(), NOW
        self._settings, self._numbers = settings or Settings(), count()
        self.edit(**spec)

    def edit(self, **spec):
        self.resource = RayObject.decode(stored(ray_cluster(**spec)))
        self.blueprint = Blueprint.of(self.resource, self._settings)

    @property
    def workers(self):
        return [pod for pod in self.pods.values() if not pod.is_head]

    def plans(self):
        observed = Observed(self.resource, list(self.pods.values()), self.now)
        self.history.prune(observed, self.blueprint.worker_hashes)
        return plan_pods(self.blueprint, observed, self.history)

    def creates(self):
        """How many workers the next pass would create, by group."""
        return {plan.group.group_name: len(plan.create) for plan in self.plans()[1:] if plan.create}

    def reconcile(self):
        """Returns how many Pods it created or deleted."""
        plans = self.plans()
        for plan in plans:
            self.history.note_deleted([pod for pod, _ in plan.delete], self.now)
            for pod, _ in plan.delete:
                self.pods[pod.name] = replace(pod, meta=replace(pod.meta, deleted=self.now))
            for own in plan.create:
                self._add(plan.group, own)
        return sum(len(plan.create) + len(plan.delete) for plan in plans)

    def advance(self, pod):
        """The kubelet's next step."""
        if pod.deleting:
            del self.pods[pod.name]
        elif not pod.state.death:
            self.pods[pod.name] = replace(pod, state=READY)

    def settle(self):
        for _ in range(50):
            busy = self.reconcile() or any(pod.deleting for pod in self.pods.values())
            for pod in list(self.pods.values()):
                self.advance(pod)
            if not busy and not self.reconcile():
                return self
        raise AssertionError("it does not settle")

    def _add(self, group, own):
        is_worker = isinstance(group, WorkerGroupSpec)
        kind = {labels.NODE_TYPE: labels.WORKER, labels.GROUP: group.group_name} if is_worker else {}
        meta = replace(
            self.resource.meta,
            name=f"pod-{next(self._numbers)}",
            created=self.now,
            labels={labels.NODE_TYPE: labels.HEAD, **kind, **own},
            annotations={TEMPLATE_HASH: template_hash(self.blueprint.cluster, group)},
            owner=Owner("ray.io", "RayCluster", "demo", self.resource.meta.uid),
        )
        self.pods[meta.name] = Pod(meta, PodState())


def ready_replicas(pods, hosts):
    indices = [pod.meta.labels[labels.REPLICA_INDEX] for pod in pods if pod.serving]
    return sum(indices.count(index) == hosts for index in set(indices))


@pytest.mark.parametrize("seed", range(60))
def test_a_rolling_update_keeps_its_limits_at_every_moment_and_ends(seed):
    chance = random.Random(seed)
    replicas, hosts, surge = chance.randint(1, 6), chance.choice([1, 1, 3]), chance.randint(0, 2)
    unavailable = chance.randint(0 if surge else 1, 2)
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": unavailable, "maxSurge": surge}}
    size = {"replicas": replicas, "numOfHosts": hosts}
    model = Model(workers=[worker_group(**size)]).settle()
    model.edit(workers=[worker_group(container=NEW, **size)], upgradeStrategy=strategy)

    while model.reconcile() or any(not pod.serving for pod in model.workers):
        assert len(model.workers) <= (replicas + surge) * hosts
        assert ready_replicas(model.workers, hosts) >= replicas - unavailable
        model.advance(chance.choice(model.workers))
    assert len(model.workers) == replicas * hosts
    assert not any(map(model.blueprint.is_outdated, model.workers))


@pytest.mark.parametrize("strategy", ["Recreate", "RollingUpdate"])
@pytest.mark.parametrize("seed", range(20))
def test_however_a_spec_is_reached_the_pods_end_as_it_says_with_never_two_heads(seed, strategy):
    chance = random.Random(seed)

    def any_spec():
        def image():
            return {"image": chance.choice("ab")}

        groups = [
            worker_group(
                name, replicas=chance.randint(0, 4), numOfHosts=chance.randint(1, 3), container=image()
            )
            for name in chance.sample("xyz", chance.randint(0, 3))
        ]
        return {
            "head": head_group(container=image()),
            "workers": groups,
            "upgradeStrategy": {"type": strategy},
        }

    model = Model(**any_spec())
    for _ in range(5):
        model.edit(**any_spec())
        for _ in range(chance.randint(0, 15)):
            model.reconcile()
            assert len(model.pods) - len(model.workers) <= 1
            model.advance(chance.choice(list(model.pods.values())))

    model.settle()
    wanted = [
        group.group_name
        for group in model.blueprint.spec.worker_group_specs
        for _ in range(group.desired_pods)
    ]
    assert sorted(pod.meta.labels[labels.GROUP] for pod in model.workers) == sorted(wanted)
    assert not any(map(model.blueprint.is_outdated, model.pods.values()))


def test_a_rolling_update_replaces_the_head_before_any_worker():
    model = Model().settle()
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1, "maxSurge": 0}}
    model.edit(
        head=head_group(container=NEW), workers=[worker_group(container=NEW)], upgradeStrategy=strategy
    )
    assert [pod.is_head for plan in model.plans() for pod, _ in plan.delete] == [True]


def test_a_scale_down_does_not_wait_for_a_rolling_updates_head():
    model = Model(workers=[worker_group(replicas=3)]).settle()
    model.edit(
        head=head_group(container=NEW),
        workers=[worker_group(container=NEW)],
        upgradeStrategy={"type": "RollingUpdate"},
    )
    model.reconcile()
    assert sum(pod.serving for pod in model.workers) == 1


def endless(groups, **fields):
    return [worker_group(f"g{number}", replicas=2_000_000_000, **fields) for number in range(groups)]


@pytest.mark.parametrize(
    ("groups", "hosts", "most"), [(1, 1, PODS_PER_PASS), (1000, 1, PODS_PER_PASS), (1000, 4096, 4096)]
)
def test_a_pass_is_bounded_however_many_groups_and_replicas_are_wanted(groups, hosts, most):
    assert sum(Model(workers=endless(groups, numOfHosts=hosts)).creates().values()) == most


def test_every_group_gets_its_turn_beside_endless_ones():
    model = Model(workers=[*endless(40), worker_group()])
    model.reconcile()
    assert model.creates()["workers"] == 1


def test_settled_groups_take_no_share_of_a_pass():
    idle = [worker_group(f"idle{number}", replicas=0) for number in range(100)]
    assert Model(workers=[*idle, *endless(1)]).creates() == {"g0": PODS_PER_PASS}


def test_refused_groups_take_turns_at_one_replica_each_and_slow_no_other():
    model = Model(workers=[*endless(20), worker_group(replicas=5)])
    for number in (*range(20), 0):
        model.history.note_created(f"g{number}", refused=True)
    probes = {f"g{number + 1}": 1 for number in range(PROBES_PER_PASS)}
    assert model.creates() == probes | {"workers": 5}


def test_of_several_replicas_that_were_cut_short_the_fullest_is_completed_with_the_others_quota():
    model = Model(workers=[worker_group(replicas=2, numOfHosts=4)])
    model.reconcile()
    workers = model.workers
    model.history.unfinished |= {pod.meta.labels[labels.REPLICA_NAME] for pod in workers}
    for pod in workers[1:5]:
        del model.pods[pod.name]
    _, plan, _ = model.plans()
    assert [pod for pod, _ in plan.delete] == workers[:1]
    assert [(own[labels.REPLICA_INDEX], own[labels.HOST_INDEX]) for own in plan.create] == [("1", "0")]


def test_nothing_is_remembered_of_replicas_groups_and_crashes_that_are_past():
    model = Model().settle()
    crash_and_wait(model)
    model.history.unfinished.add("never-begun")
    model.history.note_created("removed", refused=True)
    model.now += timedelta(hours=1)
    assert model.settle().history == History()


def test_without_indexing_a_multi_host_group_is_loose_pods():
    settings = Settings(gates=DEFAULT_GATES - {Gate.RAY_MULTI_HOST_INDEXING})
    model = Model(settings, workers=[worker_group(replicas=2, numOfHosts=2)]).settle()
    assert [labels.REPLICA_INDEX in pod.meta.labels for pod in model.workers] == [False] * 4
    del model.pods[model.workers[0].name]
    assert model.reconcile() == 1


def crash_and_wait(model, *, after=timedelta()):
    """Returns the seconds until the worker is replaced."""
    (worker,) = model.workers
    model.now = died = model.now + after
    model.pods[worker.name] = replace(worker, state=PodState(death=Death(died, disrupted=False)))
    model.now = next(filter(None, (plan.recheck_at for plan in model.plans())), died)
    assert worker.name not in model.settle().pods
    return (model.now - died).total_seconds()


def test_the_wait_after_a_crash_doubles_up_to_a_limit_and_ends_with_a_long_run():
    model = Model().settle()
    assert [crash_and_wait(model) for _ in range(9)] == [0, 5, 10, 20, 40, 80, 160, 300, 300]
    assert crash_and_wait(model, after=timedelta(minutes=10)) == 0
    assert crash_and_wait(model) == 5


def test_a_new_template_does_not_inherit_the_old_ones_backoff():
    model = Model().settle()
    assert [crash_and_wait(model) for _ in range(3)] == [0, 5, 10]
    model.edit(workers=[worker_group(container=NEW)])
    assert [crash_and_wait(model) for _ in range(3)] == [0, 0, 5]
