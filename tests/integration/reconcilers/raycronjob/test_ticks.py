import asyncio

from raycontroller.api.raycluster import MULTI_KUEUE
from raycontroller.api.resources import RAY_CRON_JOBS, RAY_JOBS
from raycontroller.informers.collection import Collection
from raycontroller.kube.errors import Unreachable
from raycontroller.kube.resources import EVENTS, PODS
from tests.integration.reconcilers.held_create import HeldCreate
from tests.integration.reconcilers.world import condition, name_of, until


def is_released(job):
    return not job["metadata"].get("finalizers")


async def test_a_tick_comes_by_itself(cron, operator):
    await cron.create(schedule="@every 2s")
    assert await until(cron.jobs)


async def test_years_of_missed_ticks_give_one_job_and_then_silence(cron, world, operator):
    created = await cron.create()
    name = await cron.tick(missed=50_000)
    job = await world.where(RAY_JOBS, name, is_released)
    assert job["spec"] == created["spec"]["jobTemplate"]
    assert job["metadata"]["labels"] == {"ray.io/cronjob-name": "demo"}
    assert job["metadata"]["annotations"] == {"ray.io/cronjob-scheduled-timestamp": cron.last_tick}
    assert job["metadata"]["ownerReferences"][0]["uid"] == created["metadata"]["uid"]
    status = await cron.where(lambda status: status["lastScheduleTime"] == cron.last_tick)
    assert [(each["name"], each["uid"]) for each in status["active"]] == [(name, job["metadata"]["uid"])]

    await operator.settle()
    writes = operator.writes
    await operator.start()
    await operator.settle()
    assert (operator.writes, await cron.jobs()) == (writes, {name})
    assert [event["reason"] for event in await world.list(EVENTS)] == ["CreatedRayJob"]


async def crash_before_the_status(cron, world, operator, monkeypatch):
    async def fail(*arguments):
        raise Unreachable("killed")

    with monkeypatch.context() as patch:
        patch.setattr(Collection, "write_status", fail)
        await cron.create()
        name = await cron.tick()
        await world.get(RAY_JOBS, name)
        await operator.stop()
    return name


async def test_a_tick_runs_once_if_its_job_is_deleted_before_it_is_stored(cron, world, operator, monkeypatch):
    name = await crash_before_the_status(cron, world, operator, monkeypatch)
    await world.delete(RAY_JOBS, name)
    await operator.start()
    await cron.where(lambda status: status["lastScheduleTime"] == cron.last_tick)
    await operator.settle()
    assert not await cron.jobs()


async def test_a_held_job_does_not_outlive_its_owner(cron, world, operator, monkeypatch):
    name = await crash_before_the_status(cron, world, operator, monkeypatch)
    await world.delete(RAY_CRON_JOBS, "demo")
    await operator.start()
    await world.gone(RAY_JOBS, name)


async def test_no_job_starts_until_the_stated_cause_is_mended(cron, world, operator):
    await cron.create(suspend=True)
    name = await cron.tick()
    for edit, reason, cause in [
        ({}, "SuspendedRayCronJob", "spec.suspend"),
        ({"suspend": False, "schedule": "0 0 30 2 *"}, "UnschedulableRayCronJob", "never occurs"),
        ({"schedule": "0 24 * * *"}, "InvalidRayCronJobSpec", "spec.schedule: '24'"),
        ({"schedule": "@every 1h", "startingDeadlineSeconds": 60}, "MissSchedule", cron.last_tick),
    ]:
        await cron.edit(**edit)
        assert cause in (await cron.condition("Ready", "False", reason))["message"]
        (event,) = await world.events(reason)
        assert event["type"] == ("Warning" if edit else "Normal")
        stalled = condition(await world.get(RAY_CRON_JOBS, "demo"), "Stalled")
        assert bool(stalled) == reason.endswith(("UnschedulableRayCronJob", "Spec"))
    assert not await cron.jobs()

    await cron.edit(startingDeadlineSeconds=3600)
    await cron.condition("Ready", reason="Scheduled")
    assert await cron.jobs() == {name}


async def test_a_refused_job_stalls_its_tick_and_does_not_spend_it(cron, world, control_plane, operator):
    def kubectl(*arguments):
        return control_plane.kubectl("-n", world.namespace, *arguments)

    kubectl("create", "quota", "none", "--hard=count/rayjobs.ray.io=0")
    await cron.create()
    name = await cron.tick()
    assert "quota" in (await cron.condition("Stalled", reason="FailedToCreateRayJob"))["message"]
    kubectl("delete", "quota", "none")
    await world.get(RAY_JOBS, name)


async def test_forbid_starts_the_tick_once_the_earlier_job_has_finished(cron, world, operator):
    await cron.create(concurrencyPolicy="Forbid")
    first, second = await cron.run(), await cron.tick()
    assert first in (await cron.condition("Ready", reason="JobAlreadyActive"))["message"]
    assert await cron.jobs() == {first}
    await cron.finish(first)
    await cron.where(lambda status: [each["name"] for each in status["active"]] == [second])


async def test_replace_starts_the_tick_once_the_earlier_job_s_pods_are_gone(cron, world, operator):
    await cron.create(concurrencyPolicy="Replace", job={})
    first = await cron.run()
    (head,) = await until(lambda: world.list(PODS))
    await world.hold(head)
    second = await cron.tick()
    await world.where(PODS, name_of(head), lambda pod: pod["metadata"]["deletionTimestamp"])
    await operator.start()
    await operator.settle()
    await cron.condition("Ready", reason="Replacing")
    assert await cron.jobs() == {first}

    await world.release(head)
    await world.get(RAY_JOBS, second)
    assert await cron.jobs() == {second}


async def test_replace_also_waits_for_a_pod_that_is_still_being_created(cron, world, operator, monkeypatch):
    create = HeldCreate(monkeypatch, PODS)
    await cron.create(concurrencyPolicy="Replace", job={})
    first = await cron.run()
    await create.began.wait()
    second = await cron.tick()
    await world.gone(RAY_JOBS, first)
    await asyncio.sleep(0.5)
    assert await cron.jobs() == set()

    create.may_go_on.set()
    await world.get(RAY_JOBS, second)
    assert not [name for name in map(name_of, await world.list(PODS)) if name.startswith(first)]


async def test_history_limits_delete_only_its_own_oldest_jobs(cron, world, operator):
    created = await cron.create()
    lookalike = {"name": "demo-1", "labels": {"ray.io/cronjob-name": "demo"}}
    await world.create(RAY_JOBS, {"metadata": lookalike, "spec": created["spec"]["jobTemplate"]})
    old, new, failed, running = [await cron.run() for _ in range(4)]
    for name in ("demo-1", old, new):
        await cron.finish(name)
    await cron.finish(failed, "Failed", "FAILED")

    await cron.edit(successfulJobsHistoryLimit=1)
    await world.gone(RAY_JOBS, old)
    assert await cron.jobs() == {"demo-1", new, failed, running}
    await cron.edit(successfulJobsHistoryLimit=0, failedJobsHistoryLimit=0)
    await world.gone(RAY_JOBS, failed)
    await operator.settle()
    assert await cron.jobs() == {"demo-1", running}
    await cron.where(lambda status: status["lastSuccessfulTime"] == cron.last_tick)


async def test_someone_else_s_namesake_takes_the_tick_and_is_left_alone(cron, world, operator):
    await cron.create(concurrencyPolicy="Replace", suspend=True)
    name = await cron.tick()
    theirs = await world.create(RAY_JOBS, {"metadata": {"name": name}, "spec": {"managedBy": MULTI_KUEUE}})
    await operator.settle()
    await cron.edit(suspend=False)
    await world.events("ForeignRayJob")
    await cron.where(lambda status: status["lastScheduleTime"] == cron.last_tick)
    assert await world.get(RAY_JOBS, name) == theirs
