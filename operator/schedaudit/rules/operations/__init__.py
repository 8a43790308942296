"""These rules cover drains, evictions and autoscaling."""
