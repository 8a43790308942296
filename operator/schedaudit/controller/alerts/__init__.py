"""Digests and immediate alerts: what each receiver is told, when, and how it gets there."""
