"""What can befall a write. Each fault gets the run, the kind whose watch it may touch, and the write."""

from contextlib import suppress
from functools import partial
from http import HTTPStatus

import orjson
from aiohttp import web

from e2e.bench.simulated.watching import until
from e2e.faults.steps import resource_of
from e2e.faults.wire import Forward, Reply
from raycontroller.kube.errors import NotFound
from raycontroller.kube.objects import Manifest
from tests.integration.reconcilers.world import name_of
lazy from e2e.faults.run import Run

PAUSE, RECREATE, RESTART = "pause-leader", "recreate", "restart-apiserver"
_LULL = 0.3


async def kill_before(run: Run, plural: str, forward: Forward) -> Reply:
    run.operators.kill()
    return None


async def kill_after(run: Run, plural: str, forward: Forward) -> Reply:
    await forward()
    run.operators.kill()
    return None


async def lose_reply(run: Run, plural: str, forward: Forward) -> Reply:
    # The watch would otherwise tell of the write before the operator missed the reply.
    run.wire.hold(plural)
    await forward()
    return None


async def refuse(code: HTTPStatus, run: Run, plural: str, forward: Forward) -> Reply:
    headers = {"Retry-After": "1"} if code == HTTPStatus.TOO_MANY_REQUESTS else {}
    return web.json_response(_status(code), status=code.value, headers=headers)


async def delay_watch(run: Run, plural: str, forward: Forward) -> Reply:
    run.wire.hold(plural)
    return await forward()


async def end_watch(run: Run, plural: str, forward: Forward, *, expires: bool) -> Reply:
    """It ends without the events that came while the write was under way."""
    reply = await delay_watch(run, plural, forward)
    streams = run.operators.leader.proxy.take_streams(plural)
    run.wire.has_struck = bool(streams)
    for request, response in streams:
        if expires:
            with suppress(ConnectionError):
                await response.write(
                    orjson.dumps({"type": "ERROR", "object": _status(HTTPStatus.GONE)}) + b"\n"
                )
        elif request.transport:
            request.transport.abort()
    run.wire.release()
    return reply


async def pause_leader(run: Run, plural: str, forward: Forward) -> Reply:
    """It wakes to this reply, in the middle of a pass, once its successor has finished the step."""
    reply = await forward()
    # No Lease can stop a write that is paused between its check and the socket, so others go out first.
    await until(lambda: run.history.quiet_for > _LULL)
    run.operators.pause()
    return reply


async def restart_apiserver(run: Run, plural: str, forward: Forward) -> Reply:
    await forward()
    # The step's own requests may still be under way, and nothing repeats those.
    await until(lambda: run.history.quiet_for > _LULL)
    await run.outage.join(run)
    return None


async def recreate(run: Run, plural: str, forward: Forward) -> Reply:
    """The write was meant for a resource whose namesake is there by the time that it arrives."""
    manifest = run.step.applies
    resource, name = resource_of(manifest), name_of(manifest)
    run.allowed_runs += run.step.runs
    await run.world.delete(resource, name)
    # The pass that would remove a finalizer may be the one that waits for this write.
    with suppress(NotFound):
        await run.world.patch(resource, name, {"metadata": {"finalizers": None}})
    await run.world.create(resource, manifest)
    return await forward()


def _status(code: HTTPStatus) -> Manifest:
    reason = code.phrase.replace(" ", "")
    return {"kind": "Status", "code": code.value, "reason": reason, "message": f"a fault: {code.phrase}"}


OF_A_WRITE = {
    "kill-before": kill_before,
    "kill-after": kill_after,
    "lose-reply": lose_reply,
    **{f"answer-{code}": partial(refuse, HTTPStatus(code)) for code in (409, 429, 500)},
}
OF_A_WATCH = {
    "delay-watch": delay_watch,
    "cut-watch": partial(end_watch, expires=False),
    "expire-watch": partial(end_watch, expires=True),
}
FAULTS = {**OF_A_WRITE, **OF_A_WATCH, RECREATE: recreate, PAUSE: pause_leader, RESTART: restart_apiserver}
