"""This package finds out what keeps a pod from each node, and which objects are responsible."""
