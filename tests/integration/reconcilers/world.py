"""One namespace on a real API server, as a test sees it. With no node there, the test plays the kubelet."""

import asyncio
import inspect
import json
import time
from contextlib import contextmanager
from datetime import UTC, datetime

from raycontroller.kube.client import Scope
from raycontroller.kube.objects import Key, format_time
from raycontroller.kube.resources import EVENTS, PODS

HOLD = "example.com/hold"


async def until(check, timeout=20):
    """The first true result of `check`. An assertion in it only means "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = check()
            result = await result if inspect.isawaitable(result) else result
            assert result, f"still {result!r} after {timeout} s"
            return result
        except AssertionError, KeyError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.03)


def name_of(manifest):
    return manifest["metadata"]["name"]


def names(manifests):
    return {name_of(each) for each in manifests}


def label(manifest, key):
    return manifest["metadata"].get("labels", {}).get(key)


def condition(manifest, type_):
    return next((c for c in manifest.get("status", {}).get("conditions", ()) if c["type"] == type_), {})


def definition_of(resource):
    """The CRD of another system's kind, with any content."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {
        "name": resource.api_version.rpartition("/")[2],
        "served": True,
        "storage": True,
        "schema": schema,
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        # Groups under k8s.io need this.
        "metadata": {"name": str(resource), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
        "spec": {
            "group": resource.group,
            "scope": "Namespaced",
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": [{**version, "subresources": {"status": {}}}],
        },
    }


@contextmanager
def install_kind(control_plane, resource):
    control_plane.kubectl("create", "-f", "-", input=json.dumps(definition_of(resource)))
    try:
        control_plane.wait_for_crds()
        yield
    finally:
        control_plane.kubectl("delete", "crd", str(resource))


class World:
    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace

    def key(self, name):
        return Key(self.namespace, name)

    async def create(self, resource, manifest):
        metadata = {**manifest["metadata"], "namespace": self.namespace}
        typed = {"apiVersion": resource.api_version, "kind": resource.kind}
        return await self.client.create(resource, {**typed, **manifest, "metadata": metadata})

    async def find(self, resource, name):
        return await self.client.find(resource, self.key(name))

    async def get(self, resource, name):
        """Waits for the object to exist."""
        return await until(lambda: self.find(resource, name))

    async def gone(self, resource, name):
        async def is_gone():
            return await self.find(resource, name) is None

        await until(is_gone)

    async def list(self, resource, selector=None):
        pages = self.client.pages(Scope(resource, self.namespace, selector))
        return [item async for page in pages for item in page["items"]]

    async def patch(self, resource, name, patch, subresource=""):
        return await self.client.patch(resource, self.key(name), patch, subresource)

    async def set(self, resource, name, path, value):
        """Sets one field, by its JSON pointer."""
        # To a list, "add" inserts.
        operation = "replace" if path.rpartition("/")[2].isdigit() else "add"
        return await self.patch(resource, name, [{"op": operation, "path": path, "value": value}])

    async def delete(self, resource, name):
        found = await self.client.get(resource, self.key(name))
        await self.client.delete(resource, self.key(name), found["metadata"]["uid"])

    async def where(self, resource, name, check):
        """Waits until the object passes `check`, and returns it."""

        async def passing():
            found = await self.find(resource, name)
            assert found, f"there is no {resource.kind} {name}"
            assert check(found), found.get("status", found)
            return found

        return await until(passing)

    async def condition(self, resource, name, type_, status="True", reason=None):
        """Waits for a condition about the current generation, and returns it."""

        def matches(found):
            current = condition(found, type_)
            is_fresh = current.get("observedGeneration") == found["metadata"]["generation"]
            return is_fresh and current["status"] == status and reason in (None, current["reason"])

        return condition(await self.where(resource, name, matches), type_)

    async def events(self, reason):
        """Waits for Events with this reason."""

        async def recorded():
            return [event for event in await self.list(EVENTS) if event["reason"] == reason]

        return await until(recorded)

    # The kubelet's part.

    async def set_pod_status(self, pod, **status):
        await self.patch(PODS, name_of(pod), {"status": status}, "status")

    async def start(self, *pods, ip="10.0.0.1"):
        for pod in pods:
            ready = [{"type": "Ready", "status": "True"}]
            await self.set_pod_status(pod, phase="Running", podIP=ip, podIPs=[{"ip": ip}], conditions=ready)

    async def set_container(self, pod, state, *, phase="Pending", **status):
        name = pod["spec"]["containers"][0]["name"]
        container = {
            "name": name,
            "state": state,
            "ready": False,
            "restartCount": 0,
            "image": "",
            "imageID": "",
        }
        unready = [{"type": "Ready", "status": "False", "reason": "ContainersNotReady", "message": "unready"}]
        await self.set_pod_status(
            pod, phase=phase, containerStatuses=[container], conditions=unready, **status
        )

    async def crash(self, pod, exit_code=1, **status):
        ended = {"exitCode": exit_code, "reason": "Error", "finishedAt": format_time(datetime.now(UTC))}
        await self.set_container(pod, {"terminated": ended}, phase="Failed", **status)

    async def hold(self, *pods):
        """Keeps Pods terminating, once they are deleted, until `release`."""
        for pod in pods:
            await self.patch(PODS, name_of(pod), {"metadata": {"finalizers": [HOLD]}})

    async def release(self, *pods):
        for pod in pods:
            await self.patch(PODS, name_of(pod), {"metadata": {"finalizers": None}})
