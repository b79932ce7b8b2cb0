import asyncio

import pytest

from raycontroller.kube.client import Scope
from raycontroller.kube.connection import Limits, Request
from raycontroller.kube.errors import (
    AlreadyExists,
    ApiError,
    Conflict,
    Expired,
    Forbidden,
    NotFound,
    Unauthorized,
    Unreachable,
)
from raycontroller.kube.objects import Key
from raycontroller.kube.resources import CONFIG_MAPS, SECRETS
from raycontroller.kube.selectors import Selector
from tests.unit.kube.scripted import answer, config_map, drop, hang, line, refusal, scripted, stream, text

pytestmark = pytest.mark.looptime

KEY = Key("a", "one")
ONE = config_map("one")
OK = answer(ONE)


async def watched(client):
    async with client.watch(Scope(CONFIG_MAPS), since=1) as events:
        return [event["object"] async for event in events]


@pytest.mark.parametrize("code", [429, 500, 503])
async def test_a_write_is_sent_again_when_retry_after_says(tmp_path, code):
    async with scripted(tmp_path, refusal(code, retry_after=7), OK) as (client, script):
        assert await client.create(CONFIG_MAPS, ONE) == ONE
    assert script.times[1] - script.times[0] == pytest.approx(7)


async def test_retries_end_after_ten(tmp_path):
    async with scripted(tmp_path, refusal(429, "slow down", retry_after=1)) as (client, script):
        with pytest.raises(ApiError, match="slow down"):
            await client.get(CONFIG_MAPS, KEY)
    assert len(script.requests) == 11


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (refusal(401), Unauthorized),
        (refusal(403, retry_after=1), Forbidden),
        (refusal(409, reason="AlreadyExists"), AlreadyExists),
        (refusal(409, reason="Conflict"), Conflict),
        (refusal(410), Expired),
        (refusal(429), ApiError),
        (refusal(503, retry_after="Fri, 31 Dec 2027 23:59:59 GMT"), ApiError),
        (refusal(504, "Timeout: Too large resource version: 9, current: 1"), Expired),
        (text("404 page not found", 404), NotFound),
        (text("<html>", 302), ApiError),
        (text("<html>", 502, "application/json"), ApiError),
        (answer(["no", "status"], 502), ApiError),
        (text("<html>"), Unreachable),
        (text('{"cut": ', 200, "application/json"), Unreachable),
        (hang, Unreachable),
    ],
)
async def test_any_other_failure_is_raised_as_its_kind_without_a_retry(tmp_path, reply, error):
    async with scripted(tmp_path, reply) as (client, script):
        with pytest.raises(error) as raised:
            await client.get(CONFIG_MAPS, KEY)
    assert (raised.type, len(script.requests)) == (error, 1)


async def test_a_read_is_sent_again_after_a_broken_connection(tmp_path):
    async with scripted(tmp_path, drop, drop, stream(b"{", then=drop), OK) as (client, _):
        assert await client.get(CONFIG_MAPS, KEY) == ONE


@pytest.mark.parametrize("method", ["POST", "PATCH"])
async def test_a_write_is_not_sent_again_after_a_broken_connection(tmp_path, method):
    async with scripted(tmp_path, drop, OK) as (client, script):
        with pytest.raises(Unreachable):
            await client.send(Request(method, "/", body={}))
    assert len(script.requests) == 1


@pytest.mark.parametrize("first", [refusal(429, retry_after=1), drop])
async def test_before_write_can_stop_every_resend_but_no_read(tmp_path, first):
    def allow_one():
        if len(script.requests) > 1:
            raise RuntimeError("deposed")

    async with scripted(tmp_path, OK, first, OK) as (client, script):
        client.before_write = allow_one
        await client.get(CONFIG_MAPS, KEY)
        with pytest.raises(RuntimeError, match="deposed"):
            await client.replace(CONFIG_MAPS, ONE)
        await client.get(CONFIG_MAPS, KEY)
    assert [request.method for request in script.requests] == ["GET", "PUT", "GET"]


@pytest.mark.parametrize(
    ("limits", "times"),
    [(Limits(), [0] * 6), (Limits(qps=2, burst=3), [0, 0, 0, 0.5, 1, 1.5])],
)
async def test_each_kind_gets_its_burst_and_then_its_rate(tmp_path, limits, times):
    async with scripted(tmp_path, OK, limits=limits) as (client, script):
        await asyncio.gather(*(client.get(kind, KEY) for kind in [CONFIG_MAPS, SECRETS] * 6))
    assert [time - script.times[0] for time in script.times] == pytest.approx(sorted(times * 2), abs=0.01)


async def test_requests_in_flight_are_bounded_and_watches_do_not_count(tmp_path):
    answers = [stream(then=hang), stream(10, b"{}")]
    async with (
        scripted(tmp_path, *answers, limits=Limits(in_flight=2)) as (client, script),
        client.watch(Scope(CONFIG_MAPS), since=1),
    ):
        await asyncio.gather(*(client.get(CONFIG_MAPS, KEY) for _ in range(5)))
    assert [round(time - script.times[0]) for time in script.times[1:]] == [0, 0, 10, 10, 20]


@pytest.mark.parametrize("size", [1, 7, 10_000])
async def test_watch_lines_may_be_split_anywhere(tmp_path, size):
    manifests = [config_map(name, annotations={"note": "é\n"}) for name in "ab"]
    data = b"".join(line("ADDED", each) for each in manifests).replace(b"\\u00e9", "é".encode())
    chunks = [data[start : start + size] for start in range(0, len(data), size)]
    async with scripted(tmp_path, stream(*chunks)) as (client, _):
        assert await watched(client) == manifests


async def test_a_watch_line_may_be_huge(tmp_path):
    huge = {**ONE, "data": {"blob": "x" * 6_000_000}}
    async with scripted(tmp_path, stream(line("ADDED", huge))) as (client, _):
        assert await watched(client) == [huge]


@pytest.mark.parametrize("ending", [None, drop, hang])
async def test_a_watch_that_ends_breaks_or_outlives_its_timeout_drops_its_unfinished_line(tmp_path, ending):
    reply = stream(line("ADDED", ONE), line("ADDED", ONE)[:-5], then=ending)
    async with scripted(tmp_path, reply) as (client, script):
        assert await watched(client) == [ONE]
    query = script.requests[0].query
    assert query["allowWatchBookmarks"] == "true"
    assert 300 <= int(query["timeoutSeconds"]) <= 600


async def test_only_an_empty_token_ends_a_list(tmp_path):
    pages = [
        answer({"metadata": {"continue": "a+b/c="}, "items": None}),
        answer({"metadata": {"continue": ""}, "items": [ONE]}),
    ]
    async with scripted(tmp_path, *pages) as (client, script):
        scope = Scope(CONFIG_MAPS, "a", Selector("role", ("x", "y")))
        items = [item async for page in client.pages(scope) for item in page["items"]]
    assert items == [{"apiVersion": "v1", "kind": "ConfigMap", **ONE}]
    assert script.requests[1].query == {
        "limit": "500",
        "continue": "a+b/c=",
        "labelSelector": "role in (x,y)",
    }


async def test_a_name_addresses_one_object_or_nothing(tmp_path):
    async with scripted(tmp_path, OK) as (client, script):
        await client.get(CONFIG_MAPS, Key("a", "../b?c"))
        with pytest.raises(ValueError, match="not a valid"):
            await client.delete(CONFIG_MAPS, Key("a", ""), "uid")
    assert [each.raw_path for each in script.requests] == ["/api/v1/namespaces/a/configmaps/..%2Fb%3Fc"]


@pytest.mark.parametrize("there", [refusal(404), answer(config_map("one", uid="a-namesake"))])
async def test_a_conflict_ends_a_deletion_if_that_very_object_is_gone(tmp_path, there):
    async with scripted(tmp_path, refusal(409), there) as (client, _):
        assert await client.delete(CONFIG_MAPS, KEY, "uid-one") is None


async def test_a_conflict_fails_a_deletion_if_the_object_is_still_there(tmp_path):
    async with scripted(tmp_path, refusal(409), OK) as (client, _):
        with pytest.raises(Conflict):
            await client.delete(CONFIG_MAPS, KEY, "uid-one")
