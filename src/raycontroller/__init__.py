"""A Kubernetes operator for Ray."""

__version__ = "0.4.0"
