"""Talking to a Kubernetes API server, in plain JSON."""
