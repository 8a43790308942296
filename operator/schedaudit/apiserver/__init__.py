"""What the API server does to a pod as it is created: a file a plugin."""
