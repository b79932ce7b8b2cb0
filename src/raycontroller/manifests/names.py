"""Fits names to Kubernetes' limits. The rules are KubeRay's, so that its children are found by name."""

import re


def clip_name(name: str) -> str:
    return re.sub(r"^[^A-Za-z]", "r", name[-50:])


def clip_label(value: str) -> str:
    return re.sub(r"^[^A-Za-z0-9]", "r", value[-63:])


def name_prefix(name: str) -> str:
    """The start of a Pod's name, with room for its role and a random suffix."""
    return name[:50].lower().rstrip(".")
