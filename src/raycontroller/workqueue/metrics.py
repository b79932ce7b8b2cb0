"""Queue metrics, under controller-runtime's names."""

from prometheus_client import Counter, Gauge, Histogram

_LABELS = ("name", "controller")
_SECONDS = [float(f"1e{exponent}") for exponent in range(-8, 4)]

_DEPTH = Gauge("workqueue_depth", "Keys that are ready for a worker.", (*_LABELS, "priority"))
_ADDS = Counter("workqueue_adds_total", "Keys that became ready.", _LABELS)
_RETRIES = Counter("workqueue_retries_total", "Keys added with a delay.", _LABELS)
_WAIT = Histogram("workqueue_queue_duration_seconds", "Wait for a worker.", _LABELS, buckets=_SECONDS)
_WORK = Histogram("workqueue_work_duration_seconds", "Time with a worker.", _LABELS, buckets=_SECONDS)
_UNFINISHED = Gauge("workqueue_unfinished_work_seconds", "Total age of the work in progress.", _LABELS)
_LONGEST = Gauge("workqueue_longest_running_processor_seconds", "Age of the oldest work.", _LABELS)


class QueueMetrics:
    def __init__(self, name: str) -> None:
        self._labels = (name, name)
        self.adds = _ADDS.labels(*self._labels)
        self.retries = _RETRIES.labels(*self._labels)
        self.wait = _WAIT.labels(*self._labels)
        self.work = _WORK.labels(*self._labels)
        self.unfinished = _UNFINISHED.labels(*self._labels)
        self.longest = _LONGEST.labels(*self._labels)

    def depth(self, priority: int) -> Gauge:
        return _DEPTH.labels(*self._labels, str(priority))
