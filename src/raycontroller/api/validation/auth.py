"""Rules for `authOptions`."""

from raycontroller.api.raycluster import RayClusterSpec
from raycontroller.api.validation.errors import Problem, Problems
from raycontroller.api.validation.features import needs_ray


def check_auth(spec: RayClusterSpec) -> Problems:
    auth = spec.auth_options
    if auth.mode == "token":
        yield from needs_ray("authOptions.mode", spec, 2, 52)
    if auth.enable_k8s_token_auth:
        field = "authOptions.enableK8sTokenAuth"
        if auth.mode != "token":
            yield Problem(field, "works only with token authentication; set authOptions.mode to token")
        yield from needs_ray(field, spec, 2, 55)
        if auth.secret_name:
            yield Problem("authOptions.secretName", "is not used with enableK8sTokenAuth; remove one of them")
