"""Decides whom a request runs as. Whether they may do what they ask is for Kubernetes to say."""

import re
from dataclasses import dataclass

from aiohttp import web

from raycontroller.apiserver.errors import Code, Failure, invalid
from raycontroller.apiserver.options import Options
from raycontroller.kube.client import Client

_BEARER = re.compile(r"bearer +([!-~]+)", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True, slots=True)
class Callers:
    own: Client
    options: Options

    def client_for(self, request: web.Request) -> Client:
        if any(name.lower().startswith("impersonate-") for name in request.headers):
            # To ignore it would run the call with more rights than its caller meant to use.
            raise invalid("Impersonate-User", "is not supported; send that user's own token")
        header = request.headers.get("Authorization")
        if found := _BEARER.fullmatch(header or ""):
            return self.own.acting_as(found[1])
        if header is None and self.options.allow_anonymous and not self._is_from_another_site(request):
            return self.own
        raise Failure(Code.UNAUTHENTICATED, "send a Kubernetes token, as 'Authorization: Bearer TOKEN'")

    def _is_from_another_site(self, request: web.Request) -> bool:
        """Any web page can make a browser post to a forwarded port."""
        origin = request.headers.get("Origin")
        if origin is None or self.options.cors_origin in (origin, "*"):
            return False
        return origin.partition("://")[2] != request.host
