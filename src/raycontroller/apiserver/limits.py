"""How much one request may ask of the server. YAML inside a body has the limits of `embedded_yaml`."""

MAX_BODY_BYTES = 2**20
MAX_DEPTH = 64
MAX_VALUES = 50_000
MAX_HEADER_BYTES = 32 * 2**10
"""For each header. Identity providers put long lists of groups into a token."""

UNVERIFIED_BYTES = 16 * 2**10
"""A larger body is read only once Kubernetes has accepted the caller's token."""
MAX_UPLOAD_BYTES = 512 * 2**20
"""For a Service's proxy, where Ray's client sends working directories. They are never held in memory."""
MAX_RAY_ANSWER_BYTES = 32 * 2**20
MAX_RAY_ANSWER_OBJECTS = 250_000
"""As many as a list of jobs of that size has."""
