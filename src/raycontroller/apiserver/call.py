"""One call of a v1 route, and the description of a route."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from raycontroller.apiserver.errors import Code, Failure, invalid
from raycontroller.apiserver.wire.message import Message
from raycontroller.kube.client import Client
from raycontroller.kube.objects import Key, Manifest
from raycontroller.kube.resources import Resource
from raycontroller.kube.selectors import Selector


@dataclass(frozen=True, slots=True)
class Call:
    client: Client
    """Acts as the caller."""
    path: Mapping[str, str]
    """The path's variables, already checked."""
    warnings: list[str] = field(default_factory=list)

    @property
    def namespace(self) -> str | None:
        """None on a route that spans all namespaces."""
        return self.path.get("namespace")

    @property
    def key(self) -> Key:
        return Key(self.path["namespace"], self.path["name"])

    def agree(self, **in_body: str) -> None:
        """A body may leave out what the path says, but not contradict it."""
        for name, value in in_body.items():
            if value and value != self.path[name]:
                raise invalid(name, f"differs from the {name} in the path, {self.path[name]}")

    async def get(self, resource: Resource, ours: Selector, noun: str) -> Manifest:
        """The object that the path names. One without the label is as good as missing."""
        stored = await self.client.find(resource, self.key)
        if stored is None or not ours.matches(stored["metadata"].get("labels", {})):
            why = (
                ""
                if stored is None
                else f": the {resource.kind} lacks the label {ours.label}={ours.values[0]}"
            )
            raise Failure(Code.NOT_FOUND, f"there is no {noun} {self.key}{why}")
        return stored


type Handler = Callable[[Call, Any], Awaitable[Manifest]]
"""Gets the parsed body or, if the route takes none, the parsed query."""


@dataclass(frozen=True, slots=True)
class Operation:
    method: str
    path: str
    """Without the prefix that names the API's version."""
    name: str
    summary: str
    handle: Handler
    reply: type[Message]
    _: KW_ONLY
    body: type[Message] | None = None
    query: type[Message] | None = None
