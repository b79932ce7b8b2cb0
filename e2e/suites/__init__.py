"""KubeRay's own end-to-end tests, run against either operator."""
