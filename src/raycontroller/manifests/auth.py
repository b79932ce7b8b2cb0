"""Token authentication: the generated Secret, and what lets a container talk to the cluster."""

import base64
import secrets
from pathlib import PurePosixPath

from raycontroller.kube.objects import Manifest
from raycontroller.kube.resources import SECRETS
from raycontroller.manifests.cluster import AUTH_MODE, AUTH_TOKEN, AUTH_TOKEN_PATH, KUBERNETES_TOKENS, Cluster
from raycontroller.manifests.containers import add_missing, append, find_variable, literal, mount, variable
from raycontroller.manifests.metadata import child

TOKEN_KEY = "auth_token"

_ACCOUNT_TOKEN_DIRECTORY = "/var/run/secrets/ray.io/serviceaccount"
_ACCOUNT_TOKEN = {"name": "ray-token", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}


def token_secret(cluster: Cluster, token: str | None = None) -> Manifest | None:
    """Without `token` it holds a new one at each call, so create it once and never update it."""
    if not cluster.generates_token:
        return None
    text = token.encode() if token else base64.b64encode(secrets.token_bytes(32))
    data = {TOKEN_KEY: base64.b64encode(text).decode()}
    return child(cluster, SECRETS, {"name": cluster.token_secret}, data=data)


def add_auth(cluster: Cluster, pod: Manifest, container: Manifest) -> None:
    """Gives a container of the Pod spec `pod` the head's mode and token, unless it has its own."""
    mode = cluster.auth_mode_variable
    add_missing(container, "env", [mode] if mode else _from_head_sources(cluster, AUTH_MODE))
    if cluster.auth_disabled or cluster.template_uses_kubernetes_tokens:
        return
    if cluster.spec.auth_options.enable_k8s_token_auth:
        add_missing(container, "env", [variable(KUBERNETES_TOKENS, "true")])
        mount(pod, container, _ACCOUNT_TOKEN, _ACCOUNT_TOKEN_DIRECTORY, readOnly=True)
    elif not any(find_variable(container.get("env", ()), name) for name in (AUTH_TOKEN, AUTH_TOKEN_PATH)):
        append(container, "env", token_variables(cluster))
        _mount_token_file(cluster, pod, container)


def token_variables(cluster: Cluster) -> list[Manifest]:
    """Where the cluster's shared token comes from. The last entry that resolves wins."""
    if cluster.own_token_variable:
        return [cluster.own_token_variable]
    stored = {
        "name": AUTH_TOKEN,
        "valueFrom": {"secretKeyRef": {"name": cluster.token_secret, "key": TOKEN_KEY}},
    }
    return [stored] if cluster.spec_chooses_token else [stored, *_from_head_sources(cluster, AUTH_TOKEN)]


def _from_head_sources(cluster: Cluster, name: str) -> list[Manifest]:
    """One optional entry for each `envFrom` source of the head that could hold the variable.

    Any entry in `env` hides `envFrom`, and we cannot see what a source holds. The kubelet skips an optional
    entry whose key is missing, so these let the user's value win, and pass on no other key.
    """
    return [
        {"name": name, "valueFrom": {selector: {"name": source[kind]["name"], "key": key, "optional": True}}}
        for source in cluster.head.ray_container.get("envFrom", ())
        if name.startswith(prefix := source.get("prefix", "")) and (key := name.removeprefix(prefix))
        for kind, selector in (("configMapRef", "configMapKeyRef"), ("secretRef", "secretKeyRef"))
        if source.get(kind, {}).get("name")
    ]


def _mount_token_file(cluster: Cluster, pod: Manifest, container: Manifest) -> None:
    entry = cluster.own_token_variable
    if entry is None or entry["name"] != AUTH_TOKEN_PATH:
        return
    file = PurePosixPath(literal(entry) or "")
    mounts = cluster.head.ray_container.get("volumeMounts", ())
    holders = [found for found in mounts if file.is_relative_to(found["mountPath"])]
    volumes = {volume["name"]: volume for volume in cluster.head.pod_spec.get("volumes", ())}
    holder = max(holders, key=lambda found: len(found["mountPath"]), default=None)
    if holder and holder["name"] in volumes:
        mount(pod, container, volumes[holder["name"]], holder["mountPath"], **holder)
