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
from raycontroller.kube.resources import SECRETS
from raycontroller.runtime import dry_run
from raycontroller.runtime.children import Child
from raycontroller.runtime.dry_run import MOST_PASSES, RECHECK_SECONDS, REST_SECONDS, Rehearser, Seen
from raycontroller.runtime.reconcile import Result, RetryError
from tests.unit.kube.scripted import answer, config_map, scripted

pytestmark = pytest.mark.looptime

OWNER, KEY = Key("a", "owner"), Key("a", "one")
LIVE = config_map("one") | {"data": {"token": "old-secret"}}
NAMELESS = {"metadata": {"namespace": "a", "generateName": "new-"}}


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
    async def reconcile(_):
        await step()
        return result or Result()

    rehearser = Rehearser("Owner", reconcile, Seen())
    return lambda: rehearser.reconcile(OWNER)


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
    rehearse = rehearsed(lambda: secrets.patch(secrets.get(KEY), {"data": {"token": "new-secret"}}))
    for _ in range(2):
        await rehearse()
        await asyncio.sleep(REST_SECONDS + 1)
    (line,) = lines
    assert (line.method_name, line.args) == ("info", ("Would update Secret one",))
    assert (line.kwargs["resource"], line.kwargs["fields"]) == ("Owner a/owner", ("data.token",))
    assert "-secret" not in str(line)


async def test_a_deletion_behind_a_stored_step_is_reported_and_the_cache_keeps_the_truth(secrets, lines):
    real, changes = secrets.get(KEY), []
    secrets.store.subscribe(changes.append)
    doomed = secrets.store.index(lambda each: each.meta.labels.get("doomed"))

    async def step():
        await secrets.delete_all([each for each in doomed["yes"] if not each.deleting])
        if not doomed["yes"]:
            await secrets.patch(real, {"metadata": {"labels": {"doomed": "yes"}}})

    await rehearsed(step)()
    assert [(line.method_name, *line.args) for line in lines] == [
        ("info", "Would update Secret one"),
        ("warning", "Would DELETE Secret one"),
    ]
    assert (secrets.get(KEY), doomed["yes"], changes) == (real, [], [])


async def test_random_names_make_no_news_and_endless_writes_end(secrets, lines):
    rehearse = rehearsed(lambda: secrets.create(NAMELESS), Result(0))
    for _ in range(2):
        assert await rehearse() == Result(RECHECK_SECONDS)
        await asyncio.sleep(REST_SECONDS + 1)
    assert [(line.kwargs["name"], line.kwargs["count"]) for line in lines] == [("new-*****", MOST_PASSES)]


async def test_a_resource_that_is_woken_at_once_rests_first(secrets, lines):
    made = []

    async def step():
        made.append(await secrets.create(NAMELESS))

    rehearse = rehearsed(step)
    await rehearse()
    assert (await rehearse()).requeue_after == pytest.approx(REST_SECONDS)
    assert len(made) == MOST_PASSES


async def test_a_write_that_the_server_would_turn_down_is_not_reported(client, lines):
    with pytest.raises(AlreadyExists):
        await rehearsed(lambda: client.create(SECRETS, LIVE))()
    with pytest.raises(Conflict):
        await rehearsed(lambda: client.replace(SECRETS, config_map("one", version=0)))()
    assert lines == []


async def test_a_failure_is_reported_once(lines):
    async def fail():
        raise RetryError("the name is taken", within=1)

    rehearse = rehearsed(fail)
    assert [await rehearse(), await rehearse()] == [Result(RECHECK_SECONDS)] * 2
    assert [line.kwargs["error"] for line in lines] == ["the name is taken"]


async def test_memory_keeps_what_recurs_and_drops_the_rest(monkeypatch):
    monkeypatch.setattr(dry_run, "REMEMBERED", 4)
    seen = Seen()
    assert seen.has_news(["once", "recurring"])
    for number in range(20):
        assert seen.has_news([number])
        assert not seen.has_news(["recurring"])
    assert seen.has_news(["once"])
