"""These rules cover node selectors, taints, host ports, and nodes that are down, unsuitable or not added."""
