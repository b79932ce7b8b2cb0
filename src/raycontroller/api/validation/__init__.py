"""Turns manifests into models, or says which field is wrong and what to do about it."""

from raycontroller.api.validation.cluster import parse_cluster, parse_cluster_spec
from raycontroller.api.validation.errors import InvalidSpec
from raycontroller.api.validation.job import parse_job, parse_job_spec
from raycontroller.api.validation.service import parse_service
from raycontroller.api.validation.service_config import serve_config_of, translate_serve_config

__all__ = [
    "InvalidSpec",
    "parse_cluster",
    "parse_cluster_spec",
    "parse_job",
    "parse_job_spec",
    "parse_service",
    "serve_config_of",
    "translate_serve_config",
]
