"""A snapshot is an immutable view of a cluster. This package decodes, indexes and updates snapshots."""
