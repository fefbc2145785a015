"""The HTTP API, and the serving of the page."""
