"""Leaves out what is unset, and names a manifest's fields as a request body does."""

import re
from typing import Any

from raycontroller.kube.objects import Manifest

_BODY_NAMES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"\bspec\.(rayClusterConfig|rayClusterSpec)\b": "clusterSpec",
        r"\bspec\.(?=headGroupSpec|workerGroupSpecs|autoscalerOptions)": "clusterSpec.",
        r"\bworkerGroupSpecs\b": "workerGroupSpec",
        r"\.template\.spec\.containers\[0\]\.resources\S*(?=:)": ".computeTemplate",
        r"\.template\.spec\.containers\[0\]\.env\[\d+\]": ".environment",
        r"\.template\.(spec|metadata)(\.containers\[0\])?": "",
        r"\bruntimeEnvYAML\b": "runtimeEnv",
        r"(?<![.\w])(spec|metadata)\.(?=\w)": "",
    }.items()
]


def sparse(fields: dict[str, Any]) -> Manifest:
    """Protobuf writes no zero and no empty value."""
    return {key: value for key, value in fields.items() if value}


def in_body_terms(message: str) -> str:
    for pattern, replacement in _BODY_NAMES:
        message = pattern.sub(replacement, message)
    return message
