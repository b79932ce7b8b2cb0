"""Reads request bodies at a bounded cost."""

import asyncio
import json
from collections import Counter
from typing import Any

import orjson
from aiohttp import web
from aiohttp.http import HttpProcessingError

from raycontroller.apiserver.errors import Code, Failure, invalid
from raycontroller.apiserver.limits import MAX_BODY_BYTES, MAX_DEPTH, MAX_VALUES, UNVERIFIED_BYTES
from raycontroller.apiserver.options import Options
from raycontroller.kube.client import Client

_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"


def too_large(what: str = "the body", limit: int = MAX_BODY_BYTES) -> Failure:
    return Failure(Code.TOO_LARGE, f"{what} is larger than {limit // 2**20} MiB")


async def read_body(request: web.Request, caller: Client, options: Options) -> bytes:
    if not request.body_exists:
        return b""
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large()
    if request.content_length is None or request.content_length > UNVERIFIED_BYTES:
        # Any valid token may ask this. A stranger gets neither our memory nor our time.
        async with asyncio.timeout(options.call_timeout):
            await caller.groups()
    timeout = options.client_timeout
    try:
        async with asyncio.timeout(timeout):
            return await request.read()
    except TimeoutError:
        raise Failure(Code.TOO_SLOW, f"the body did not arrive within {timeout:g} s") from None
    except web.HTTPRequestEntityTooLarge:
        raise too_large() from None
    except web.RequestPayloadError, HttpProcessingError:
        raise invalid("body", "is cut short, or not encoded as its headers say") from None


def parse_json(data: bytes) -> Any:
    try:
        # Unlike orjson, this takes the byte order marks and the UTF-16 that Windows writes.
        document = json.loads(data, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise invalid(
            "body", f"is not JSON: line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except UnicodeDecodeError as error:
        raise invalid("body", f"is not UTF-8 text, at byte {error.start}") from None
    except RecursionError:
        raise invalid("body", _TOO_DEEP) from None
    except ValueError:
        raise invalid("body", "has a number that is too long") from None
    _check_size(document)
    try:
        orjson.dumps(document)
    except orjson.JSONEncodeError:
        raise invalid("body", "has an integer of over 64 bits, or half of a surrogate pair") from None
    return document


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise invalid("body", f"has the key {key[:100]!a} twice in one object; keep one")
    return members


def _check_size(document: object) -> None:
    level, count = [document], 0
    for _ in range(MAX_DEPTH + 1):
        count += len(level)
        if count > MAX_VALUES:
            raise invalid("body", f"has more than {MAX_VALUES:,} values")
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return
    raise invalid("body", _TOO_DEEP)
