"""Reads a head's auth token the way its own Ray process got it.

The Pod tells the truth where the cluster's spec may not: it may be older than the last edit, come from
KubeRay, or have been changed by a webhook.
"""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import NamedTuple

from raycontroller.api import labels
from raycontroller.dashboard.transport import DashboardError, Head
from raycontroller.informers.store import Store
from raycontroller.kube.client import Client
from raycontroller.kube.errors import Forbidden, KubeError
from raycontroller.kube.objects import Key, Manifest
from raycontroller.kube.resources import CONFIG_MAPS, PODS, SECRETS, Resource
from raycontroller.manifests.auth import TOKEN_KEY
from raycontroller.manifests.cluster import AUTH_TOKEN, AUTH_TOKEN_PATH, KUBERNETES_TOKENS
from raycontroller.manifests.containers import find_variable, literal
from raycontroller.manifests.names import clip_name
from raycontroller.reconcilers.objects import Secret

_REFERENCE = re.compile(r"\$\(([^()]+)\)")


class Stored(NamedTuple):
    resource: Resource
    name: str
    key: str


async def find_token(client: Client, head: Head, cached: Store[Secret] | None = None) -> str | None:
    try:
        pod = await client.get(PODS, head.pod)
        if pod["metadata"]["uid"] != head.uid:
            return None
        for source in token_sources(pod):
            token = source if isinstance(source, str) else await _read(client, head, source, cached)
            if token and token.strip():
                return token.strip()
    except KubeError as error:
        raise DashboardError(f"cannot read the cluster's token: {error}") from error
    return None


def token_sources(pod: Manifest) -> Iterator[str | Stored]:
    """Where the Ray container's token may be. The first that exists is the one in force."""
    container = pod["spec"]["containers"][0]
    yield from _variable(container.get("env", []), container.get("envFrom", []), AUTH_TOKEN)
    if path := literal(find_variable(container.get("env", ()), AUTH_TOKEN_PATH)):
        yield from _file(pod["spec"], PurePosixPath(path))
    # Such a head has no token to share, and must never get the operator's own. As under KubeRay, its owner
    # puts one that may use the cluster into a Secret of the cluster's name.
    if find_variable(container.get("env", ()), KUBERNETES_TOKENS):
        yield Stored(SECRETS, clip_name(pod["metadata"]["labels"][labels.CLUSTER]), TOKEN_KEY)


def _variable(env: list[Manifest], sources: list[Manifest], name: str) -> Iterator[str | Stored]:
    for index, entry in reversed(list(enumerate(env))):
        if entry["name"] != name:
            continue
        if other := _REFERENCE.fullmatch(entry.get("value", "")):
            yield from _variable(env[:index], sources, other[1])
            return
        if "valueFrom" not in entry:
            yield entry.get("value", "")
            return
        for field, resource in (("secretKeyRef", SECRETS), ("configMapKeyRef", CONFIG_MAPS)):
            if reference := entry["valueFrom"].get(field):
                yield Stored(resource, reference["name"], reference["key"])
    for source in reversed(sources):
        for field, resource in (("secretRef", SECRETS), ("configMapRef", CONFIG_MAPS)):
            if field in source and name.startswith(prefix := source.get("prefix", "")):
                yield Stored(resource, source[field]["name"], name.removeprefix(prefix))


def _file(pod: Manifest, path: PurePosixPath) -> Iterator[Stored]:
    volumes = {volume["name"]: volume for volume in pod.get("volumes", ())}
    mounts = pod["containers"][0].get("volumeMounts", ())
    for mount in sorted(mounts, key=lambda each: -len(each["mountPath"])):
        if not path.is_relative_to(mount["mountPath"]):
            continue
        inner = str(mount.get("subPath", "") / path.relative_to(mount["mountPath"]))
        volume = volumes.get(mount["name"], {})
        for holder in (volume, *volume.get("projected", {}).get("sources", ())):
            if secret := holder.get("secret"):
                keys = {item["path"]: item["key"] for item in secret.get("items", ())}
                yield Stored(SECRETS, secret.get("secretName") or secret["name"], keys.get(inner, inner))


async def _read(client: Client, head: Head, stored: Stored, cached: Store[Secret] | None) -> str | None:
    key = Key(head.pod.namespace, stored.name)
    if stored.resource == CONFIG_MAPS:
        # Our role reads no ConfigMaps. Most that a head names hold other variables anyway.
        with suppress(Forbidden):
            return _data(await client.find(CONFIG_MAPS, key)).get(stored.key)
        return None
    if stored.key == TOKEN_KEY and cached and (secret := cached.get(key)):
        return secret.token
    encoded = _data(await client.find(SECRETS, key)).get(stored.key, "")
    return base64.b64decode(encoded).decode(errors="replace")


def _data(found: Manifest | None) -> dict[str, str]:
    return (found or {}).get("data") or {}
