"""Slim typed objects, the snapshot that holds them, and the way from a template to a pod."""
