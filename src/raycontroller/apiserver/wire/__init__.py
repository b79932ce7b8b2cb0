"""The JSON of the v1 routes. Parsing, unknown-field warnings and the OpenAPI document all come from here."""
