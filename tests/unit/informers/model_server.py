"""An API server in memory, whose every list, watch event and answer can be held back."""

import asyncio
from contextlib import asynccontextmanager

from raycontroller.kube.client import Client
from raycontroller.kube.errors import AlreadyExists, ApiError, Conflict, Expired, NotFound
from raycontroller.kube.objects import Key, key_of, resource_version
from tests.unit.kube.scripted import config_map


class ModelServer(Client):
    """Stands in for the connection, below the client's verbs."""

    def __init__(self, selector=None, *, streaming=True):
        self.objects = {}
        self.history = [(None, None)]
        """Each version's old and new manifest."""
        self.held = []
        self.lagging = self.answers_late = False
        self._selector, self._streaming = selector, streaming
        self._compacted = self._breaks = 0
        self._news = asyncio.Event()

    def put(self, key, **metadata):
        old = self.objects.get(key)
        base = old or config_map(key.name, namespace=key.namespace, uid=f"uid-{len(self.history)}")
        self.objects[key] = _at({"metadata": base["metadata"] | metadata}, len(self.history) + 1)
        self._append(old, self.objects[key])
        return self.objects[key]

    def remove(self, key):
        self._append(self.objects.pop(key), None)

    def bookmark(self):
        self._append(None, None)

    def break_watches(self, *, compact=False):
        self._breaks += 1
        self.bookmark()
        if compact:
            self._compacted = len(self.history)

    def release(self, position):
        if self.held and not (turn := self.held.pop(position % len(self.held))).done():
            turn.set_result(None)

    def selected(self, manifest, namespace=None):
        return (
            manifest is not None
            and namespace in (None, manifest["metadata"]["namespace"])
            and (not self._selector or self._selector.matches(manifest["metadata"].get("labels", {})))
        )

    async def send(self, request):
        namespace, name = _address(request)
        if request.method == "GET" and name is None:
            reply = {"metadata": {"resourceVersion": str(len(self.history))}, "items": self._list(namespace)}
            await self._turn(self.lagging)
            return reply
        reply = self.apply(request)
        await self._turn(self.answers_late)
        return reply

    def apply(self, request):
        namespace, name = _address(request)
        metadata = (request.body or {}).get("metadata", {})
        key = Key(namespace, name or metadata["name"])
        if request.method == "POST":
            if key in self.objects:
                raise AlreadyExists(409, "exists")
            return self.put(key, **metadata)
        if key not in self.objects:
            raise NotFound(404, "absent")
        live = self.objects[key]["metadata"]
        if request.method == "PATCH":
            if metadata["resourceVersion"] != live["resourceVersion"]:
                raise Conflict(409, "stale")
            return self.put(key, **metadata)
        if request.method == "DELETE":
            if request.body["preconditions"]["uid"] != live["uid"]:
                raise Conflict(409, "a namesake")
            if live.get("finalizers"):
                return self.put(key, deletionTimestamp="2026-01-02T00:00:00Z")
            self.remove(key)
            return {"kind": "Status", "metadata": {}}
        return self.objects[key]

    @asynccontextmanager
    async def stream(self, request):
        namespace, since = _address(request)[0], request.query.get("resourceVersion")
        if since is None and not self._streaming:
            raise ApiError(422, "no streaming lists")
        if since and int(since) < self._compacted:
            raise Expired(410, "too old")
        yield self._changes(namespace, int(since)) if since else self._snapshot(namespace)

    async def _snapshot(self, namespace):
        end = _at({"metadata": {"annotations": {"k8s.io/initial-events-end": "true"}}}, len(self.history))
        for manifest in self._list(namespace):
            yield {"type": "ADDED", "object": manifest}
        await self._turn(self.lagging)
        yield {"type": "BOOKMARK", "object": end}

    async def _changes(self, namespace, version):
        breaks = self._breaks
        while True:
            while version == len(self.history):
                await self._news.wait()
            await self._turn(self.lagging)
            if breaks != self._breaks:
                return
            old, new = self.history[version]
            version += 1
            if self.selected(new, namespace):
                yield {"type": "MODIFIED" if self.selected(old) else "ADDED", "object": new}
            elif self.selected(old, namespace):
                yield {"type": "DELETED", "object": _at(old, version)}
            elif old is new is None:
                yield {"type": "BOOKMARK", "object": _at({"metadata": {}}, version)}

    def _list(self, namespace):
        return [each for each in self.objects.values() if self.selected(each, namespace)]

    def _append(self, old, new):
        self.history.append((old, new))
        self._news.set()
        self._news.clear()

    async def _turn(self, is_held):
        if is_held:
            self.held.append(turn := asyncio.get_running_loop().create_future())
            await turn

    def versions(self, namespaces=()):
        """What a cache should hold."""
        listed = [each for namespace in namespaces or [None] for each in self._list(namespace)]
        return {key_of(each): resource_version(each) for each in listed}


def _at(manifest, version):
    return {"metadata": manifest["metadata"] | {"resourceVersion": str(version)}}


def _address(request):
    """The namespace and name in a path, or None for each that it lacks."""
    parts = [*request.path.split("/"), None, None, None]
    return parts[4], parts[6]
