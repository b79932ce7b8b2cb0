"""What a request can fail with. There is a subclass only where a caller acts on it."""

from raycontroller.kube.objects import Manifest


class KubeError(Exception):
    retry_after: float | None = None
    """Seconds after which the very same request is worth sending again."""


class BadCredentials(KubeError):
    """The kubeconfig or service account cannot be used."""


class Unreachable(KubeError):
    """No complete answer came."""


class ApiError(KubeError):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Unauthorized(ApiError):
    pass


class Forbidden(ApiError):
    pass


class NotFound(ApiError):
    pass


class AlreadyExists(ApiError):
    pass


class Conflict(ApiError):
    """The write was decided on an outdated view."""


class Expired(ApiError):
    """The server cannot serve this resource version or continue token: list again."""


_BY_CODE = {401: Unauthorized, 403: Forbidden, 404: NotFound, 409: Conflict, 410: Expired}


def api_error(status: Manifest) -> ApiError:
    """The error for a Status object."""
    code, message = status.get("code", 500), status.get("message", "")
    if status.get("reason") == "AlreadyExists":
        return AlreadyExists(code, message)
    if code == 504 and "Too large resource version" in message:
        return Expired(code, message)
    return _BY_CODE.get(code, ApiError)(code, message)


def blames_namespace_deletion(message: str) -> bool:
    """Whether a create was refused because its namespace is being deleted.

    It goes by the server's words, so that it also holds for an error or a note that quotes the refusal.
    """
    return "unable to create new content in namespace" in message
