"""Request metrics. A route is its pattern, so that no caller can add a series."""

from prometheus_client import Counter, Gauge, Histogram

_PREFIX = "kuberay_apiserver_"
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

REQUESTS = Counter(f"{_PREFIX}requests_total", "Requests answered.", ("method", "route", "code"))
DURATION = Histogram(
    f"{_PREFIX}request_duration_seconds",
    "Time to the start of a reply.",
    ("method", "route"),
    buckets=_SECONDS,
)
IN_FLIGHT = Gauge(f"{_PREFIX}requests_in_flight", "Requests being answered, watches included.")
