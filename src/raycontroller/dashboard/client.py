"""A client for one head's dashboard. It knows about tokens, and nothing about Jobs or Serve."""

import math
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

import orjson
from pydantic import BaseModel, Field, ValidationError

from raycontroller.api.json_size import OBJECTS, VALUES, has_more
from raycontroller.dashboard.transport import Call, DashboardError, Head, Reply, Transport

READ_TIMEOUT = 5.0
WRITE_TIMEOUT = 30.0
MAX_BYTES = 4 * 2**20
MAX_OBJECTS = 50_000
"""It leaves room for some 20,000 Serve replicas, and keeps a parsed answer to tens of megabytes."""
TOKEN_RETRY_SECONDS = 10.0
"""How long a token that did not work is kept, since looking for another costs requests to Kubernetes."""

_VALUES_PER_OBJECT = 8
_MAX_REFUSAL = 1000
_MAX_REFUSAL_BYTES = 2**17
_NO_TOKEN = "Ray asks for a token, and the head Pod has none that the operator can read"


class Refusal(DashboardError):
    """Ray answered with an error."""

    def __init__(self, code: int, text: str) -> None:
        self.code, self.text = code, text
        # Most are a whole traceback, whose last line has the cause.
        cause = text.strip().rpartition("\n")[2][:_MAX_REFUSAL]
        super().__init__(f"the dashboard answered {code}: {cause}".removesuffix(": "))


class _AuthenticationMode(BaseModel):
    authentication_mode: str


class _Version(BaseModel):
    session_name: str = Field("", max_length=200)


class Dashboard:
    def __init__(
        self, head: Head, transport: Transport, find_token: Callable[[], Awaitable[str | None]]
    ) -> None:
        """`find_token` is called only once Ray has said that it wants a token."""
        self.head = head
        self._transport, self._find_token = transport, find_token
        self._wants_token: bool | None = None
        self._token: str | None = None
        self._token_expires = 0.0
        self._why_no_token = _NO_TOKEN
        self._session: str | None = None

    async def get[M: BaseModel](
        self,
        path: str,
        model: type[M],
        *,
        timeout: float = READ_TIMEOUT,
        max_bytes: int = MAX_BYTES,
        max_objects: int = MAX_OBJECTS,
    ) -> M:
        """Raises DashboardError, also for an answer that does not fit `model`."""
        body = await self.request("GET", path, timeout=timeout, max_bytes=max_bytes)
        return _parse(body, model, max_objects)

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        timeout: float = WRITE_TIMEOUT,
        max_bytes: int = MAX_BYTES,
    ) -> bytes:
        """Sends `body` as JSON, or as it is if it is bytes. Raises Refusal for any code but 200."""
        data = body if body is None or isinstance(body, bytes) else orjson.dumps(body)
        try:
            call = Call(method, path, timeout, max_bytes, data, await self._credentials())
            reply = await self._transport.exchange(self.head, call)
            self._judge_token(reply)
            return self._body_of(reply)
        except DashboardError as error:
            # The head may be restarting, and come back as another session with another mode.
            if not (isinstance(error, Refusal) and error.code == 404):
                self._wants_token = self._session = None
            raise

    async def session(self, *, fresh: bool = False) -> str:
        """Names this life of Ray's state. Only with GCS fault tolerance does it outlast a head's restart.

        Unless `fresh`, the name is reused for as long as no request fails.
        """
        if fresh or self._session is None:
            self._session = (await self.get("/api/version", _Version)).session_name
        return self._session

    async def ask_node(self, node: Head, call: Call, *, with_token: bool = False) -> Reply:
        """Reaches another port or Pod of the same cluster. Raises DashboardError if no answer comes."""
        headers = await self._credentials() if with_token else {}
        return await self._transport.exchange(node, replace(call, headers=headers))

    async def _credentials(self) -> dict[str, str]:
        if self._wants_token is None:
            self._wants_token = await self._ask_mode()
        if not self._wants_token:
            return {}
        if time.monotonic() >= self._token_expires:
            await self._look_for_token()
        if not (self._token and re.fullmatch(r"[ -~]+", self._token)):
            raise DashboardError(self._why_no_token)
        # The API server's proxy keeps the usual header for itself.
        return {"X-Ray-Authorization": f"Bearer {self._token}"}

    async def _look_for_token(self) -> None:
        try:
            self._token, self._why_no_token = await self._find_token() or self._token, _NO_TOKEN
        except DashboardError as error:
            self._why_no_token = str(error)
        # Only now, or a look that was cancelled would count as one that found nothing.
        self._token_expires = time.monotonic() + TOKEN_RETRY_SECONDS

    async def _ask_mode(self) -> bool:
        """With authentication off, Ray refuses a request that has a token."""
        call = Call("GET", "/api/authentication_mode", READ_TIMEOUT, 2**16)
        reply = await self._transport.exchange(self.head, call)
        # Ray before 2.52 has neither the route nor tokens.
        if reply.code == 404:
            return False
        return _parse(self._body_of(reply), _AuthenticationMode).authentication_mode != "disabled"

    def _judge_token(self, reply: Reply) -> None:
        """A token that works is kept until Ray refuses it. Then another is looked for at once."""
        if self._wants_token and reply.code in (200, 404):
            self._token_expires = math.inf
        elif reply.code in (401, 403) and self._token_expires == math.inf:
            self._token_expires = 0

    def _body_of(self, reply: Reply) -> bytes:
        """Raises Refusal for any code but 200."""
        if reply.code == 200:
            return reply.body
        body = reply.body
        if len(body) > _MAX_REFUSAL_BYTES:
            # Whole lines only: what is left of a cut secret could not be told from other text.
            body = body[-_MAX_REFUSAL_BYTES:].partition(b"\n")[2]
        text = body.decode(errors="replace")
        raise Refusal(reply.code, text.replace(self._token, "<token>") if self._token else text)


def _parse[M: BaseModel](body: bytes, model: type[M], max_objects: int = MAX_OBJECTS) -> M:
    max_values = max_objects * _VALUES_PER_OBJECT
    for marks, most, noun in ((VALUES, max_values, "values"), (OBJECTS, max_objects, "objects")):
        if has_more(body, marks, most):
            raise DashboardError(f"the dashboard's answer has more than {most:,} {noun}")
    try:
        return model.model_validate_json(body)
    except ValidationError:
        raise DashboardError("the dashboard's answer is not what Ray would send") from None
