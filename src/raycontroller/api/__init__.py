"""The ray.io/v1 API: its models, their validation, and the CRDs generated from them."""
