"""From request bodies to manifests, and from manifests to replies. Nothing here does I/O.

A builder gives None for each field that a body could have set and did not. An update removes those fields,
and leaves alone the ones that a builder does not mention.

A reader copes with anything that the CRD admits, since kubectl may have changed the object.
"""
