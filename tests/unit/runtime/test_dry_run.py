import asyncio
from contextlib import aclosing

import pytest
from structlog.testing import CapturingLogger

from raycontroller.informers.collection import Collection
from raycontroller.kube.connection import Request
from raycontroller.kube.credentials import Credentials
from raycontroller.kube.dry_client import DryClient
from raycontroller.kube.errors import AlreadyExists, Conflict, KubeError
from raycontroller.kube.objects import Key
from raycontroller.kube.rehearsal import REHEARSAL, Memo, Write
from raycontroller.kube.resources import SECRETS
from raycontroller.runtime import dry_run
from raycontroller.runtime.children import Child
from raycontroller.runtime.dry_run import MOST_PASSES, RECHECK_SECONDS, REST_SECONDS, Rehearser
from raycontroller.runtime.reconcile import Result, RetryError
from tests.unit.kube.scripted import answer, config_map, scripted

pytestmark = pytest.mark.looptime

OWNER, KEY = Key("a", "owner"), Key("a", "one")
LIVE = config_map("one") | {"data": {"token": "old-secret"}}
NAMELESS = {"metadata": {"namespace": "a", "generateName": "new-"}}
SUBMIT, STOP = Write("send", "Ray", "submit"), Write("send", "Ray", "stop")


@pytest.fixture
async def client(tmp_path):
    """Its server has LIVE, and must hear of no write."""
    async with (
        scripted(tmp_path, answer(LIVE)) as (_, script),
        aclosing(DryClient(Credentials(tmp_path / "kubeconfig"))) as client,
    ):
        yield client
    assert {request.method for request in script.requests} <= {"GET"}


@pytest.fixture
async def secrets(client):
    secrets = Collection(client, SECRETS, Child)
    secrets.store.observe(None, "ADDED", LIVE)
    return secrets


@pytest.fixture
def lines(monkeypatch):
    monkeypatch.setattr(dry_run, "log", log := CapturingLogger())
    return log.calls


def rehearsed(step, result=None):
    """Gives a function that has a rehearsal, and sits out the rest after it."""

    async def reconcile(_):
        await step()
        return result or Result()

    async def rehearse(rest=REST_SECONDS + 1):
        outcome = await rehearser.reconcile(OWNER)
        await asyncio.sleep(rest)
        return outcome

    rehearser = Rehearser("Owner", reconcile)
    return rehearse


async def thrice(step, result=None):
    rehearse = rehearsed(step, result)
    return [await rehearse() for _ in range(3)]


async def finding(*rounds):
    """Has a rehearsal for each list of writes. Returns the seconds after which each wants the next."""

    async def step():
        REHEARSAL.get().writes.extend(due)

    rehearse, due, waits = rehearsed(step), [], []
    for writes in rounds:
        due[:] = writes
        waits.append((await rehearse()).requeue_after)
    return waits


def told(lines):
    return [(line.method_name, *line.args) for line in lines]


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
async def test_a_write_that_goes_round_the_verbs_is_refused(client, method):
    with pytest.raises(KubeError, match="dry run"):
        await client.send(Request(method, SECRETS.path(*KEY), body={}))
    with pytest.raises(KubeError, match="dry run"):
        await client.forward(Request(method, "/proxy"), b"", {})


async def test_a_write_outside_a_pass_is_refused(secrets):
    with pytest.raises(KubeError, match="dry run"):
        await secrets.delete(secrets.get(KEY))


async def test_an_update_is_reported_once_with_its_fields_and_without_their_values(secrets, lines):
    await thrice(lambda: secrets.patch(secrets.get(KEY), {"data": {"token": "new-secret"}}))
    assert told(lines) == [("warning", "Would update Secret one")]
    assert (lines[0].kwargs["resource"], lines[0].kwargs["fields"]) == ("Owner a/owner", ("data.token",))
    assert "-secret" not in str(lines)


@pytest.mark.parametrize(("label", "level"), [("ray.io/identifier", "info"), ("ray.io/cluster", "warning")])
async def test_a_selector_is_worth_a_warning_if_it_would_select_other_pods(secrets, lines, label, level):
    await thrice(lambda: secrets.patch(secrets.get(KEY), {"spec": {"selector": {label: "other"}}}))
    assert [line.method_name for line in lines] == [level]


async def test_a_deletion_behind_a_stored_step_is_reported_and_the_cache_keeps_the_truth(secrets, lines):
    real, changes = secrets.get(KEY), []
    secrets.store.subscribe(changes.append)
    doomed = secrets.store.index(lambda each: each.meta.annotations.get("ray.io/doomed"))

    async def step():
        await secrets.delete_all([each for each in doomed["yes"] if not each.deleting])
        if not doomed["yes"]:
            await secrets.patch(real, {"metadata": {"annotations": {"ray.io/doomed": "yes"}}})

    await thrice(step)
    assert told(lines) == [("info", "Would update Secret one"), ("warning", "Would DELETE Secret one")]
    assert (secrets.get(KEY), doomed["yes"], changes) == (real, [], [])


async def test_random_names_make_no_news_and_endless_writes_end(secrets, lines):
    results = await thrice(lambda: secrets.create(NAMELESS), Result(0))
    assert results == [Result(REST_SECONDS), Result(RECHECK_SECONDS), Result(RECHECK_SECONDS)]
    assert [(line.kwargs["name"], line.kwargs["count"]) for line in lines] == [("new-*****", MOST_PASSES)]


async def test_equal_updates_of_siblings_share_a_line(lines):
    await finding(*[[Write("update", "Pod", name, ("spec",), prefix="w-") for name in ("w-1", "w-2")]] * 2)
    assert [(line.kwargs["name"], line.kwargs["count"]) for line in lines] == [("w-*****", 2)]


async def test_a_write_that_the_operator_in_charge_makes_meanwhile_is_left_out(lines):
    assert await finding([SUBMIT], [], []) == [REST_SECONDS, REST_SECONDS, None]
    await finding([SUBMIT, STOP], [STOP], [STOP], [SUBMIT, STOP])
    assert told(lines) == [("warning", "Would send Ray stop")]


async def test_a_write_is_reported_though_every_other_rehearsal_lacks_rays_answer(lines):
    await finding([], [STOP], [], [STOP], [], [STOP])
    assert told(lines) == [("warning", "Would send Ray stop")]


async def test_a_resource_that_is_woken_at_once_rests_first(secrets, lines):
    rehearse = rehearsed(lambda: secrets.create(NAMELESS))
    await rehearse(rest=1)
    assert (await rehearse()).requeue_after == pytest.approx(REST_SECONDS - 1)
    assert lines == []


async def test_what_a_rehearsal_remembers_hides_nothing_from_the_next(secrets, lines):
    done = Memo()

    async def step():
        if not done.get(OWNER):
            done[OWNER] = await secrets.create(NAMELESS)

    await thrice(step)
    assert ([line.kwargs["count"] for line in lines], done.get(OWNER)) == ([1], None)


async def test_a_write_behind_a_brief_timer_is_reported(secrets, lines):
    since, now = Memo(), asyncio.get_running_loop().time

    async def step():
        since[OWNER] = since.get(OWNER) or [now()]
        if now() - since.get(OWNER)[0] > 0.1:
            await secrets.delete(secrets.get(KEY))

    await thrice(step, Result(0.2))
    assert told(lines) == [("warning", "Would DELETE Secret one")]


async def test_a_write_that_the_server_would_turn_down_is_not_reported(client, lines):
    async def step():
        with pytest.raises(AlreadyExists):
            await client.create(SECRETS, LIVE)
        with pytest.raises(Conflict):
            await client.replace(SECRETS, config_map("one", version=0))

    assert await thrice(step) == [Result()] * 3
    assert lines == []


@pytest.mark.parametrize("error", [RetryError("no way", within=1), KubeError("no way")])
async def test_a_failure_is_reported_once(lines, error):
    async def fail():
        raise error

    assert (await thrice(fail))[-1] == Result(RECHECK_SECONDS)
    assert (told(lines), lines[0].kwargs["note"]) == ([("error", "Would fail and retry")], "no way")
