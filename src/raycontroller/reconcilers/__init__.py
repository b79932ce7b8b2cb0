"""One package for each Ray kind, and what they share."""
