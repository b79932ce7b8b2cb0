"""What a reconciler is.

A reconciler is given a key and makes the world match that object as it is now. It is not told what changed,
and may run at any time, but never twice at once for one key. An object that is gone is a success.

| It...                   | Next pass                                           |
|-------------------------|-----------------------------------------------------|
| returns Result()        | at the next event                                   |
| returns Result(seconds) | then, or at an earlier event                        |
| raises Conflict         | after a backoff; quietly, as it only read too early |
| raises RetryError       | after a backoff, no later than it says              |
| raises TerminalError    | at the next event                                   |
| raises anything else    | after a backoff                                     |

An event replaces the timer, so every pass must return its next deadline again.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from raycontroller.kube.objects import Key


@dataclass(frozen=True, slots=True)
class Result:
    requeue_after: float | None = None
    """Seconds. 0 goes to the back of the queue, which is how long work is done in bounded passes."""


class RetryError(Exception):
    """A failure of a pass that also has a deadline to meet, or a cause that no event reports the end of."""

    def __init__(self, message: str, *, within: float) -> None:
        super().__init__(message)
        self.within = within


class TerminalError(Exception):
    """A failure that only an edit can mend."""


type Reconcile = Callable[[Key], Awaitable[Result]]
