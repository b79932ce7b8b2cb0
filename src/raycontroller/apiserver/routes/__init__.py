"""The v1 routes. Both the router and the OpenAPI document are built from `OPERATIONS`."""

from raycontroller.apiserver.routes import resources, services, submissions, templates

PREFIXES = ("/apis/v1", "/apis/v1alpha2")

OPERATIONS = {
    "Services": services.OPERATIONS,
    "Jobs": resources.JOBS.operations(),
    "Clusters": resources.CLUSTERS.operations(),
    "Job submissions": submissions.OPERATIONS,
    "Compute templates": templates.OPERATIONS,
}
