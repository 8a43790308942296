"""Seeded, realistic clusters of any size: a recipe makes a plan, and the plan makes Kubernetes objects."""
