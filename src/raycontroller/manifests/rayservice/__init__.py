"""Builders for the children of a RayService."""
