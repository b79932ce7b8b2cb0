"""Ray's HTTP APIs, and the pollers that make them look like informers."""
