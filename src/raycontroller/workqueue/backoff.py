"""How long to wait after repeated failures."""

import math
from collections import Counter
from collections.abc import Hashable


def doubling(first: float, limit: float, failures: int) -> float:
    """The wait that follows `failures` earlier ones."""
    # The exponent has a cap of its own, or the power would overflow.
    return min(first * 2.0 ** min(failures, 64), limit)


class Backoff[K: Hashable]:
    """Limits the rate of retries, for each key separately."""

    def __init__(self, first: float = 0.005, limit: float = 1000.0) -> None:
        self._first, self._limit = first, limit
        self._failures: Counter[K] = Counter()

    def fail(self, key: K, *, within: float = math.inf) -> float:
        """Counts a failure and returns the seconds to wait, which are at most `within`."""
        wait = doubling(self._first, self._limit, self._failures[key])
        # The count stops at `within`, or frequent retries would earn a later failure the longest wait.
        if wait <= within:
            self._failures[key] += 1
        return min(wait, within)

    def forget(self, key: K) -> None:
        self._failures.pop(key, None)
