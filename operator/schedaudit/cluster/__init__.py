"""This package defines Kubernetes' objects as structs that hold only the fields that scheduling needs."""
