"""Bounds the size of what a body is translated into."""

import orjson

from raycontroller.apiserver.bodies import too_large
from raycontroller.apiserver.limits import MAX_BODY_BYTES
from raycontroller.kube.objects import Manifest


class Budget:
    """Templates, shared variables and aliases repeat, so a small body can ask for a huge object."""

    def __init__(self, what: str = "the cluster that the body describes") -> None:
        self._what, self._left = what, MAX_BODY_BYTES

    def spend(self, part: Manifest) -> Manifest:
        self._left -= len(orjson.dumps(part))
        if self._left < 0:
            raise too_large(self._what)
        return part
