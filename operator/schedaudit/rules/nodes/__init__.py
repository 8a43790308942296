"""These rules cover node selectors, taints and host ports."""
