"""Controller metrics, under controller-runtime's names."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

_PREFIX = "controller_runtime_"
_LABELS = ("controller",)
# fmt: off
_SECONDS = (
    0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1,
    1.25, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60,
)
# fmt: on

_TOTAL = Counter(f"{_PREFIX}reconcile_total", "Passes, by result.", (*_LABELS, "result"))
_ERRORS = Counter(f"{_PREFIX}reconcile_errors_total", "Passes that failed.", _LABELS)
_TERMINAL = Counter(f"{_PREFIX}terminal_reconcile_errors_total", "Failures that are not retried.", _LABELS)
_PANICS = Counter(f"{_PREFIX}reconcile_panics_total", "Passes ended by an unexpected exception.", _LABELS)
_TIMEOUTS = Counter(f"{_PREFIX}reconcile_timeouts_total", "Passes cancelled for their length.", _LABELS)
_TIME = Histogram(f"{_PREFIX}reconcile_time_seconds", "Length of a pass.", _LABELS, buckets=_SECONDS)
_WORKERS = Gauge(f"{_PREFIX}max_concurrent_reconciles", "Workers.", _LABELS)
_ACTIVE = Gauge(f"{_PREFIX}active_workers", "Workers that are in a pass.", _LABELS)

# KubeRay exports these two even with no webhook running, so queries may count on them.
WEBHOOK_PANICS = Counter(
    f"{_PREFIX}webhook_panics_total", "Admission requests ended by an unexpected exception."
)
Counter(f"{_PREFIX}conversion_webhook_panics_total", "Conversions ended by an unexpected exception.")

LEADING = Gauge("leader_election_master_status", "1 while this process holds the Lease.", ("name",))
TASKS = Gauge("python_asyncio_tasks", "Tasks that have not ended, as go_goroutines counts them for KubeRay.")


class ControllerMetrics:
    def __init__(self, controller: str) -> None:
        results = ("success", "error", "requeue", "requeue_after")
        self.results = {result: _TOTAL.labels(controller, result) for result in results}
        self.errors = _ERRORS.labels(controller)
        self.terminal_errors = _TERMINAL.labels(controller)
        self.panics = _PANICS.labels(controller)
        self.timeouts = _TIMEOUTS.labels(controller)
        self.time = _TIME.labels(controller)
        self.workers = _WORKERS.labels(controller)
        self.active = _ACTIVE.labels(controller)
