"""Caches that follow the API server and show our own writes at once."""
