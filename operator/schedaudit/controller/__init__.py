"""This package is the operator, which runs under kopf."""
