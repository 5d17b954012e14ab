"""The HTTP API and web page for a model. Requires the `serve` extra."""
