"""From the models to OpenAPI. A running operator imports none of this."""
