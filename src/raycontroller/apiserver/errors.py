"""Why a call failed, as an HTTP status and the gRPC code that clients of this API expect beside it."""

from enum import Enum

from raycontroller.kube.errors import AlreadyExists, ApiError, KubeError


class Code(Enum):
    INVALID = 400, 3
    UNAUTHENTICATED = 401, 16
    FORBIDDEN = 403, 7
    NOT_FOUND = 404, 5
    NO_SUCH_METHOD = 405, 12
    TOO_SLOW = 408, 4
    EXISTS = 409, 6
    NOT_READY = 409, 9
    CONFLICT = 409, 10
    TOO_LARGE = 413, 8
    UNPROCESSABLE = 422, 3
    TOO_MANY = 429, 8
    CRASHED = 500, 13
    UNAVAILABLE = 503, 14
    TIMED_OUT = 504, 4

    def __init__(self, status: int, grpc: int) -> None:
        self.status, self.grpc = status, grpc


class Failure(Exception):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code


def invalid(field: str, message: str) -> Failure:
    # A path can hold a map key of any length.
    return Failure(Code.INVALID, f"{field[:400]}: {message}")


_PASSED_ON = {
    code.status: code
    for code in (Code.FORBIDDEN, Code.NOT_FOUND, Code.CONFLICT, Code.TOO_LARGE, Code.TOO_MANY)
}


def from_kubernetes(error: KubeError) -> Failure:
    if not isinstance(error, ApiError) or error.code >= 500:
        return Failure(Code.UNAVAILABLE, f"Kubernetes is unavailable: {error}")
    if error.code == 401:
        return Failure(Code.UNAUTHENTICATED, "Kubernetes does not accept this token")
    code = Code.EXISTS if isinstance(error, AlreadyExists) else _PASSED_ON.get(error.code, Code.INVALID)
    return Failure(code, str(error))
