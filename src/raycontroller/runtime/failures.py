"""Steps of a pass that fail without ending it, so that its status can say what went wrong."""

from collections.abc import Awaitable, Iterator
from contextlib import contextmanager

from raycontroller.kube.errors import Conflict, KubeError


class Failure(Exception):
    """Something that a pass could not do, in the terms of a Warning Event and of a condition."""

    def __init__(self, reason: str, action: str, message: str) -> None:
        super().__init__(message)
        self.reason, self.action, self.message = reason, action, message


@contextmanager
def attempt(action: str, noun: str, name: str) -> Iterator[None]:
    """Turns a refused request into a Failure such as FailedToCreateService. A Conflict is not one."""
    try:
        yield
    except Conflict:
        raise
    except KubeError as error:
        message = f"Cannot {action.lower()} {noun} {name}: {error}"
        raise Failure(f"FailedTo{action}{noun}", action, message) from error


async def noting(step: Awaitable[object], failures: list[Failure]) -> bool:
    """Whether the step succeeded. Its Failure is added to `failures`, so that the pass can go on."""
    try:
        await step
    except Failure as failure:
        failures.append(failure)
        return False
    return True
