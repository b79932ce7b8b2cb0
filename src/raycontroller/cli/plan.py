"""The output of `raycontroller plan`."""

import asyncio
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from raycontroller.api.validation.errors import Problem
from raycontroller.cli.checked_files import Files, admitted
from raycontroller.cli.connection import with_client
from raycontroller.cli.manifest_files import Written
from raycontroller.cli.terminal import print_json, print_lines
from raycontroller.insight import forecast
from raycontroller.insight.applying import dry_run
from raycontroller.insight.edits import Change, Edit
from raycontroller.insight.family import read_family
from raycontroller.insight.forecast.effects import Action, strongest
from raycontroller.insight.kinds import RAY_KINDS
from raycontroller.kube.client import Client
from raycontroller.kube.errors import ApiError, NotFound, Unauthorized
from raycontroller.kube.objects import Manifest, key_of
from raycontroller.reconcilers.objects import RayObject
from raycontroller.settings import Settings

_EXIT_CODE_FOR_CHANGES = 3
_NAMES_SHOWN = 5
_HEADLINES = {
    Action.NONE: "nothing changes",
    Action.IN_PLACE: "updated in place",
    Action.SCALE: "Pods are added or removed",
    Action.CREATE: "starts something new",
    Action.RESTART: "Pods restart",
    Action.NEW_CLUSTER: "new cluster",
    Action.STOP: "stops",
}


def show_plans(settings: Settings, flags: Mapping[str, Any]) -> int:
    """Returns the exit code."""
    files = Files(flags)
    resources = files.resources()

    async def plan_all(client: Client, namespace: str) -> list[Manifest]:
        async def plan_one(written: Written) -> Manifest | None:
            with files.noting(written):
                return await _plan(client, written, files.placed(written, namespace), settings, flags)
            return None

        return list(filter(None, await asyncio.gather(*map(plan_one, resources))))

    plans = with_client(flags, plan_all) if resources else []
    if flags["output"] == "text":
        print_lines(line for each in plans for line in _lines(each))
    elif not files.complaints:
        print_json({"items": plans})
    if files.complain():
        return 1
    would_change = any(each["action"] != Action.NONE for each in plans)
    return _EXIT_CODE_FOR_CHANGES if flags["exit_code"] and would_change else 0


async def _plan(
    client: Client, written: Written, manifest: Manifest, settings: Settings, flags: Mapping[str, Any]
) -> Manifest:
    kind, key = RAY_KINDS[written.kind], key_of(manifest)
    if not isinstance(manifest["metadata"].get("annotations"), dict | None):
        # No patch can be made of these, so the schema refuses them before the server could.
        admitted(written, manifest)
    live = await client.find(kind, key)
    try:
        manager = flags["field_manager"] if flags["server_side"] else None
        after = RayObject.decode(await _stored(client, written, manifest, live, manager))
    except Unauthorized:
        raise
    except ApiError as error:
        # If the schema finds the fault too, its refusal is the better one: it has each field and its line.
        admitted(written, manifest)
        raise written.refusal([_problem(error)]) from error

    changes: Sequence[Change] = ()
    if live is None:
        effects = forecast.of_creation(kind, after, settings)
    else:
        edit = Edit(RayObject.decode(live), after)
        family, changes = await read_family(client, kind, edit.before), edit.changes
        effects = forecast.of_edit(family, edit, settings, datetime.now(UTC))
    return {
        "kind": kind.kind,
        **key._asdict(),
        "action": strongest(effects),
        "effects": [
            {
                "action": it.action,
                "message": it.message,
                "pods": it.pods,
                "causes": [c.field for c in it.causes],
            }
            for it in effects
        ],
        "changes": [change.told() for change in changes],
    }


async def _stored(
    client: Client, written: Written, manifest: Manifest, live: Manifest | None, manager: str | None
) -> Manifest:
    try:
        answer = await dry_run(client, RAY_KINDS[written.kind], manifest, live, manager=manager)
    except NotFound as error:
        # The same apply may create the namespace first.
        if live or not str(error).startswith("namespaces "):
            raise
        answer = admitted(written, manifest)
    # An object that was never stored has no version.
    unstored = {"uid": "", "resourceVersion": "0", "creationTimestamp": datetime.now(UTC).isoformat()}
    return answer | {"metadata": answer["metadata"] | unstored} if live is None else answer


def _problem(error: ApiError) -> Problem:
    """The server quotes what it refuses, up to the whole object, and that may hold secrets."""
    said = re.sub(r'Invalid value: ("(\\.|[^"\\])*"|\{.*\}|\[.*\]): ', "", str(error))
    if found := re.search(r"is invalid: \[?((?:spec|metadata)\S*): (.*)", said):
        return Problem(found[1], found[2])
    return Problem("", f"{said}; are the CRDs installed?" if isinstance(error, NotFound) else said)


def _lines(plan: Manifest) -> Iterator[str]:
    yield f"{plan['kind']}/{plan['name']} in {plan['namespace']}: {_HEADLINES[plan['action']]}"
    changes = {each["field"]: _told(each) for each in plan["changes"]}
    others = dict(changes)
    for effect in plan["effects"]:
        yield f"  {effect['message']}"
        if pods := effect["pods"]:
            more = f" and {len(pods) - _NAMES_SHOWN:,} more" if len(pods) > _NAMES_SHOWN else ""
            yield f"    Pods: {', '.join(pods[:_NAMES_SHOWN])}{more}"
        for field in effect["causes"]:
            others.pop(field, None)
            yield f"    because of {changes[field]}"
    if others:
        yield "  Other changes:" if len(others) < len(changes) else "  Changes:"
        yield from (f"    {each}" for each in others.values())


def _told(change: Manifest) -> str:
    if "to" not in change:
        return f"{change['field']} ({change['change']})"
    old, new = (
        "unset" if value is None else value if isinstance(value, str) else json.dumps(value)
        for value in (change["from"], change["to"])
    )
    return f"{change['field']}: {old} → {new}"
