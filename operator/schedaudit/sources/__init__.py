"""This package builds a snapshot from files or from a live cluster."""
