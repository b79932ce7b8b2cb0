"""Disturbs the operator at every write of every lifecycle, and checks that nothing comes of it."""
