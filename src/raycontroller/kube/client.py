"""Kubernetes' verbs, on plain JSON."""

import random
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any

from raycontroller.kube.connection import JSON, Connection, Request
from raycontroller.kube.errors import Conflict, NotFound
from raycontroller.kube.objects import Key, Manifest, key_of
from raycontroller.kube.resources import Resource
from raycontroller.kube.selectors import Selector

PAGE_SIZE = 500
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


@dataclass(frozen=True, slots=True)
class Scope:
    """What one list or watch covers."""

    resource: Resource
    namespace: str | None = None
    selector: Selector | None = None

    def request(self, query: dict[str, str], **options: Any) -> Request:
        if self.selector:
            query = {**query, "labelSelector": str(self.selector)}
        return Request("GET", self.resource.path(self.namespace), self.resource.kind, query, **options)


class Client(Connection):
    async def get(self, resource: Resource, key: Key) -> Manifest:
        return await self.send(Request("GET", resource.path(*key), resource.kind))

    async def find(self, resource: Resource, key: Key) -> Manifest | None:
        try:
            return await self.get(resource, key)
        except NotFound:
            return None

    async def create(self, resource: Resource, manifest: Manifest) -> Manifest:
        path = resource.path(manifest["metadata"].get("namespace"))
        return await self.send(Request("POST", path, resource.kind, body=manifest))

    async def replace(self, resource: Resource, manifest: Manifest) -> Manifest:
        """`manifest` must be whole, and carry the resourceVersion that it was read at."""
        return await self.send(Request("PUT", resource.path(*key_of(manifest)), resource.kind, body=manifest))

    async def patch(
        self, resource: Resource, key: Key, patch: Manifest | Sequence[Manifest], subresource: str = ""
    ) -> Manifest:
        """A mapping is a merge patch, and a list a JSON Patch."""
        content_type = f"application/{'merge' if isinstance(patch, dict) else 'json'}-patch+json"
        path = resource.path(*key, subresource)
        return await self.send(Request("PATCH", path, resource.kind, body=patch, content_type=content_type))

    async def delete(
        self,
        resource: Resource,
        key: Key,
        uid: str,
        *,
        grace_seconds: int | None = None,
        foreground: bool = False,
    ) -> Manifest | None:
        """Deletes that very object, never a namesake. Returns it if it is still terminating.

        With `foreground`, it stays until its children and theirs are gone.
        """
        # With no policy, Jobs would leave their Pods behind.
        policy = "Foreground" if foreground else "Background"
        options: Manifest = {"preconditions": {"uid": uid}, "propagationPolicy": policy}
        if grace_seconds is not None:
            options["gracePeriodSeconds"] = grace_seconds
        try:
            answer = await self.send(Request("DELETE", resource.path(*key), resource.kind, body=options))
        except NotFound:
            return None
        except Conflict:
            # A namesake gives this answer, but so may an admission webhook or a race at the server.
            if (found := await self.find(resource, key)) and found["metadata"]["uid"] == uid:
                raise
            return None
        return answer if answer.get("metadata", {}).get("deletionTimestamp") else None

    async def pages(self, scope: Scope, *, metadata_only: bool = False) -> AsyncIterator[Manifest]:
        """A current, consistent list. Raises Expired if it outlasts its snapshot."""
        query = {"limit": str(PAGE_SIZE)}
        while True:
            page = await self.send(scope.request(query, accept=_METADATA_ONLY if metadata_only else JSON))
            # Items of built-in kinds lack these two here, though not in a watch.
            kind = {"apiVersion": scope.resource.api_version, "kind": scope.resource.kind}
            page["items"] = [kind | item for item in page["items"] or ()]
            token = page["metadata"].get("continue")
            yield page
            if not token:
                return
            query["continue"] = token

    def watch(self, scope: Scope, since: int | None) -> AbstractAsyncContextManager[AsyncIterator[Manifest]]:
        """Events after a resource version or, with none, a streaming list."""
        seconds = random.randint(300, 600)
        query = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": str(seconds)}
        if since is None:
            query |= {"sendInitialEvents": "true", "resourceVersionMatch": "NotOlderThan"}
        else:
            query["resourceVersion"] = str(since)
        return self.stream(scope.request(query, timeout=seconds + 5))

    async def groups(self) -> set[str]:
        """The API groups that the server offers."""
        return {group["name"] for group in (await self.send(Request("GET", "/apis")))["groups"]}
