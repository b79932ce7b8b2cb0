import asyncio

from raycontroller.kube.client import Client
from raycontroller.kube.errors import KubeError


class HeldCreate:
    """Holds up the operator's creates of one kind."""

    def __init__(self, monkeypatch, held, fails=False):
        self.began, self.may_go_on, self.sent = asyncio.Event(), asyncio.Event(), []
        real = Client.create

        async def create(client, resource, manifest):
            if resource == held:
                self.began.set()
                await self.may_go_on.wait()
                if fails:
                    raise KubeError("refused")
            self.sent.append(resource)
            return await real(client, resource, manifest)

        monkeypatch.setattr(Client, "create", create)
