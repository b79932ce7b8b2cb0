"""Checks at start-up that turn a misconfiguration into one line that says what to do."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass

from raycontroller.kube.client import Client
from raycontroller.kube.connection import Request
from raycontroller.kube.errors import KubeError, NotFound, Unauthorized
from raycontroller.kube.resources import Resource

_ACCESS_REVIEWS = Resource("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews")
_CONTACT_SECONDS = 10


class StartupError(Exception):
    pass


class MissingKinds(StartupError):
    pass


class MissingRights(StartupError):
    pass


@dataclass(frozen=True, slots=True)
class Right:
    verb: str
    resource: Resource
    namespace: str | None = None
    subresource: str = ""


async def served_groups(client: Client) -> set[str]:
    """Doubles as the check that the API server is there and knows us."""
    advice = "check the kubeconfig or service account, and the network"
    try:
        async with asyncio.timeout(_CONTACT_SECONDS):
            return await client.groups()
    except TimeoutError as error:
        raise StartupError(f"no answer from the API server in {_CONTACT_SECONDS} s; {advice}") from error
    except Unauthorized as error:
        raise StartupError("the API server does not accept our credentials; renew them") from error
    except KubeError as error:
        raise StartupError(f"{error}; {advice}") from error


async def require_version(client: Client, least: tuple[int, int], feature: str) -> None:
    version = await client.send(Request("GET", "/version"))
    # Managed clusters report a minor version such as "34+".
    if (int(version["major"]), int(version["minor"].rstrip("+"))) < least:
        needed = ".".join(map(str, least))
        raise StartupError(f"{feature} needs Kubernetes {needed}, not {version['gitVersion']}; turn it off")


async def require_kinds(client: Client, resources: Iterable[Resource]) -> None:
    async def is_served(resource: Resource) -> bool:
        try:
            listing = await client.send(Request("GET", resource.path().rpartition("/")[0]))
        except NotFound:
            return False
        return any(each["name"] == resource.plural for each in listing["resources"])

    resources = list(dict.fromkeys(resources))
    served = await asyncio.gather(*map(is_served, resources))
    if missing := [str(resource) for resource, found in zip(resources, served, strict=True) if not found]:
        raise MissingKinds(f"the API server does not serve {', '.join(missing)}")


async def require_rights(client: Client, rights: Iterable[Right]) -> None:
    async def is_allowed(right: Right) -> bool:
        attributes = {
            "verb": right.verb,
            "group": right.resource.group,
            "resource": right.resource.plural,
            "subresource": right.subresource,
            "namespace": right.namespace or "",
        }
        review = {"metadata": {}, "spec": {"resourceAttributes": attributes}}
        return bool((await client.create(_ACCESS_REVIEWS, review))["status"]["allowed"])

    rights = list(dict.fromkeys(rights))
    missing: dict[str, list[str]] = {}
    for right, allowed in zip(rights, await asyncio.gather(*map(is_allowed, rights)), strict=True):
        if not allowed:
            what = "/".join(filter(None, (str(right.resource), right.subresource)))
            where = f"namespace {right.namespace}" if right.namespace else "all namespaces"
            missing.setdefault(f"{what} in {where}", []).append(right.verb)
    if missing:
        listed = "; ".join(f"{', '.join(verbs)} {target}" for target, verbs in missing.items())
        raise MissingRights(f"this account may not: {listed}")
