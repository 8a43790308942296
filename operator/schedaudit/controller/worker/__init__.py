"""These modules run audits in a worker process."""
