"""The HTTP API: Ray resources without kubectl, with each call made as its caller."""
