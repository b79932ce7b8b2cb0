"""The names that Services have unless a spec chooses another."""


def head_service_name(owner: str) -> str:
    return f"{owner}-head-svc"


def serve_service_name(owner: str) -> str:
    return f"{owner}-serve-svc"


def preview_name(service: str) -> str:
    return f"{service}-preview-svc"
