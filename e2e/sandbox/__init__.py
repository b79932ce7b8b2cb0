"""Real Kubernetes without Docker: a bare control plane, or a whole node with Ray."""
