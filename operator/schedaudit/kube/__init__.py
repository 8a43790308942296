"""This package connects to a Kubernetes API server."""
