"""The children of a RayJob."""
