"""These modules turn YAML and JSON bytes into Kubernetes objects."""
