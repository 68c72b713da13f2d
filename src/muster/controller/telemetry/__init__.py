"""Prometheus metrics, the health checks, and the HTTP endpoints that serve them."""
