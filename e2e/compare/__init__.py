"""Gives the same manifests to this operator and to KubeRay, and compares the objects that result."""
