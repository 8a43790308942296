"""Finds Kubernetes scheduling conflicts, names the culprit and offers a verified fix."""
