"""Pure builders: a cluster's spec goes in, and the manifest of a child comes out.

A result may share parts with the spec or the settings, so copy a part before changing it.
"""
