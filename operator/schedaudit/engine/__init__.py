"""The engine runs an audit, a check or an explanation, from the snapshot to the result."""
