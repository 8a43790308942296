"""From files or a live cluster to a snapshot."""
